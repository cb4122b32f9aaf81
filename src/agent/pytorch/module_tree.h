// Which torch.nn.Module holds which. The caller holds the GIL, and has turned the collector off.
#pragma once
#include "agent/python/interpreter.h"

#include <sys/types.h>

struct child_cursor {
    void *children; // Borrowed from the module; NULL if it has none.
    ssize_t position;
    const char *name;
    void *child;
};

// Both objects must last.
void module_tree_init(const struct interpreter *interpreter, const void *module_type);
struct child_cursor module_children(void *module);
bool module_next_child(struct child_cursor *cursor);
// The outermost module that holds `module`, among the variables of this thread's Python frames and
// the globals of the innermost; or NULL. That finds a model that was entered through a method.
void *module_find_owner(const void *module);
