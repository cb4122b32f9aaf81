#include "agent/pytorch/modules.h"

#include "agent/python/api.h"
#include "agent/pytorch/events.h"
#include "agent/pytorch/module_paths.h"
#include "agent/pytorch/module_tree.h"
#include "agent/session.h"

#define ARGUMENT_COUNT_BITS (SIZE_MAX >> 1) // The top bit is a flag.

static vectorcall *call_in_python;
static _Thread_local struct module_label innermost;

static void *call_module(void *function, void *const *arguments, size_t count, void *keywords)
{
    if (unlikely(!(count & ARGUMENT_COUNT_BITS)))
        return call_in_python(function, arguments, count, keywords);
    struct module_label caller = innermost;
    struct module_label label = innermost = module_label_of(arguments[0], caller);
    uint32_t generation = label.path ? session_generation() : 0;
    if (is_recording(generation))
        record_torch_begin(generation, &(struct torch_event){.type = RECORD_TORCH_MODULE,
                                                             .name = label.range,
                                                             .module = label.path,
                                                             .sequence = -1});
    void *result = call_in_python(function, arguments, count, keywords);
    if (is_recording(generation) && generation == session_generation())
        record_torch_end(generation, RECORD_TORCH_MODULE);
    innermost = caller;
    return result;
}

bool modules_attach(const void *module_type, void *call_function, void *gc_module)
{
    const struct interpreter *python = interpreter_find();
    if (!python || call_in_python)
        return false;
    const char *type = pointer_at(call_function, PYTHON_OBJECT_TYPE);
    if (type != py.function_type)
        return false;
    module_tree_init(python, module_type);
    module_paths_init(gc_module);
    vectorcall **slot = (void *)((char *)call_function +
                                 (uintptr_t)pointer_at(type, PYTHON_TYPE_VECTORCALL_OFFSET));
    call_in_python = *slot;
    if (py.set_vectorcall)
        py.set_vectorcall(call_function, call_module);
    else
        *slot = call_module;
    return true;
}

const char *modules_innermost_path(void)
{
    return innermost.path;
}
