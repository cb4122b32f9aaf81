// The CPython in this process, if there is one. Any thread may call, with or without the GIL.
#pragma once
#include "agent/guest.h"
#include "cpython/layout.h"

#include <string.h>

struct interpreter {
    struct python_layout layout;
    void *library;
    const char *runtime;
    char *code_type;
    const char *(*own_thread)(void);
};

// Takes the loader's lock until one is found, so it is not for CUDA's callbacks. One that cannot be
// read is reported.
void interpreter_search(void);
// NULL until a search has found one that can be read.
const struct interpreter *interpreter_find(void);

INLINE const char *pointer_at(const char *object, size_t offset)
{
    const char *pointer;
    memcpy((void *)&pointer, object + offset, sizeof pointer);
    return pointer;
}

INLINE const char *untagged(const char *pointer)
{
    return pointer - ((uintptr_t)pointer & PYTHON_TAG_BITS);
}

// The thread that shuts Python down frees the state of all others, while they may still run.
INLINE bool interpreter_has_dropped(const struct interpreter *python, const char *thread)
{
    const char *finalizer = __atomic_load_n(
        (const char *const *)(python->runtime + python->layout.state.runtime_finalizing),
        __ATOMIC_ACQUIRE);
    return finalizer && finalizer != thread;
}

// The calling thread's innermost frame, or NULL. Its frames hold still while it is in a C call.
INLINE const char *interpreter_own_frame(const struct interpreter *python)
{
    const char *thread = python->own_thread();
    if (!thread || interpreter_has_dropped(python, thread))
        return NULL;
    const char *frame = pointer_at(thread, python->layout.state.thread_frame);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    if (!frame || interpreter_has_dropped(python, thread))
        return NULL;
    return python_has_cframe(&python->layout) ? pointer_at(frame, python->layout.cframe_frame)
                                              : frame;
}

INLINE bool is_visible_frame(const struct python_layout *layout, const char *frame)
{
    return python_has_frame_objects(layout) ||
           frame[layout->frame_owner] <= PYTHON_LAST_VISIBLE_OWNER;
}
