// Records each call of a torch.nn.Module, with its path in the model.
//
// Python calls a function through a pointer in the function's object. The agent puts itself there
// for Module.__call__. Unlike a hook, that is invisible to torch.compile, export and tracebacks.
#pragma once
#include <stdbool.h>

// The caller holds the GIL. Returns false if this Python cannot be read.
bool modules_attach(const void *module_type, void *call_function, void *gc_module);
// Of the innermost module that this thread is in, or NULL. The text lasts.
const char *modules_innermost_path(void);
