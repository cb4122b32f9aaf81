#include "sample/python/frames.h"

#include "base/deadline.h"
#include "sample/cpu/unwind.h"

#include <stdlib.h>

enum {
    DEEPEST_STACK = 4096,
    FRAME_HEAD_SIZE = 112,
    ATTEMPTS = 3,
    NATIVE_STACK_SIZE = 32 << 10
};

// One sampler thread at a time uses these.
static struct page_cache cache;
static raw_stack walks[2];

// From 3.11 a thread's frames lie together, and before that they are all over the heap.
static bool read_frame(struct python_process *process, uint64_t address, unsigned char *head)
{
    const struct python_layout *layout = &process->runtime.layout;
    return python_has_frame_objects(layout)
               ? memory_read(&process->memory, address, head, FRAME_HEAD_SIZE)
               : memory_read_cached(&process->memory, &cache, address, head, layout->frame_locals);
}

// Gives the frames innermost first.
static bool walk(struct python_process *process, uint64_t thread, raw_stack *stack)
{
    const struct python_layout *layout = &process->runtime.layout;
    uint64_t address = memory_word(&process->memory, thread + layout->state.thread_frame);
    if (address && python_has_cframe(layout))
        address = memory_word(&process->memory, address + layout->cframe_frame);
    cache.count = stack->count = 0;
    unsigned char head[FRAME_HEAD_SIZE];
    for (size_t steps = 0; address && stack->count < DEEPEST_STACK; steps++) {
        if (steps > 4 * DEEPEST_STACK || !read_frame(process, address, head))
            return false;
        unsigned owner = python_has_frame_objects(layout) ? 0 : head[layout->frame_owner];
        struct raw_frame frame = {.address = address,
                                  .code = word_at(head, layout->frame_code) &
                                          ~(uint64_t)PYTHON_TAG_BITS,
                                  .is_generator = owner == PYTHON_OWNED_BY_GENERATOR};
        uint64_t instruction = word_at(head, layout->frame_instruction);
        frame.index = python_has_frame_objects(layout)
                          ? (int32_t)instruction
                          : (int64_t)(instruction - frame.code - layout->code_instructions) / 2;
        struct error *err = owner <= PYTHON_LAST_VISIBLE_OWNER ? ARRAY_PUSH(stack, frame) : NULL;
        if (err) {
            error_destroy(err);
            return false;
        }
        address = word_at(head, layout->frame_caller);
    }
    return true;
}

static struct raw_frame from_outside(const raw_stack *stack, size_t depth)
{
    return stack->items[stack->count - 1 - depth];
}

static bool is_same_call(struct raw_frame a, struct raw_frame b)
{
    return a.address == b.address && a.code == b.code;
}

// A frame that has moved on is kept, but not what it had called.
static size_t count_agreed(void)
{
    size_t count = 0;
    while (count < walks[0].count && count < walks[1].count) {
        struct raw_frame first = from_outside(&walks[0], count);
        struct raw_frame second = from_outside(&walks[1], count);
        if (!is_same_call(first, second))
            break;
        count++;
        if (first.index != second.index)
            break;
    }
    return count;
}

static bool reserve(void *items, size_t *capacity, size_t count, size_t size)
{
    struct error *err = array_reserve(items, capacity, count, size);
    error_destroy(err);
    return !err;
}

static bool try_reading(struct python_process *process, struct python_thread *thread)
{
    if (!walk(process, thread->address, &walks[0]) || !walk(process, thread->address, &walks[1]))
        return false;
    size_t count = count_agreed();
    if ((!count && (walks[0].count || walks[1].count)) ||
        !reserve(&thread->raw.items, &thread->raw.capacity, count + 1, sizeof(struct raw_frame)) ||
        !reserve(&thread->named.items, &thread->named.capacity, count + 1,
                 sizeof(struct python_frame)))
        return false;
    // Callers that have not moved since the last reading keep their names.
    size_t known = 0;
    while (known + 1 < count && known + 1 < thread->raw.count &&
           is_same_call(thread->raw.items[known], from_outside(&walks[0], known)) &&
           thread->raw.items[known].index == from_outside(&walks[0], known).index)
        known++;
    for (size_t i = known; i < count; i++)
        thread->raw.items[i] = from_outside(&walks[0], i);
    bool is_sound =
        code_cache_resolve(&process->codes, &process->memory, &process->runtime.layout,
                           thread->raw.items + known, count - known, thread->named.items + known);
    // Returning leaves a frame's bytes in place, so a running thread's may be of calls that are
    // over.
    size_t live = is_sound && thread->task.state != SAMPLED_RUNNING ? count : known;
    while (is_sound && live < count && thread->named.items[live].function &&
           !thread->named.items[live].has_returned)
        live++;
    thread->raw.count = thread->named.count = live;
    return is_sound;
}

void add_named_frame(struct python_thread *thread, const char *function, const char *file)
{
    error_destroy(ARRAY_PUSH(&thread->frames,
                             (struct python_frame){.function = function,
                                                   .file = file,
                                                   .identity = frame_identity(function, file, 0)}));
}

bool read_python_frames(struct python_process *process, struct python_thread *thread)
{
    bool is_read = false;
    for (int attempt = 0; attempt < ATTEMPTS && !is_read; attempt++)
        is_read = try_reading(process, thread);
    thread->frames.count = 0;
    if (is_read && walks[0].count == DEEPEST_STACK)
        add_named_frame(thread, "(outer frames left out)", "");
    for (size_t i = 0; is_read && i < thread->named.count; i++)
        if (thread->named.items[i].function)
            error_destroy(ARRAY_PUSH(&thread->frames, thread->named.items[i]));
    return is_read;
}

void add_native_frames(struct python_process *process, struct python_thread *thread,
                       struct system_call call)
{
    static unsigned char stack[NATIVE_STACK_SIZE];
    struct stack_sample sample = {
        .ns = monotonic_ns(), .pc = call.pc, .sp = call.sp, .stack = stack};
    while (sample.stack_size < sizeof stack) { // A page at a time, since the stack may end.
        size_t size = CACHED_PAGE_SIZE - (call.sp + sample.stack_size) % CACHED_PAGE_SIZE;
        if (sample.stack_size + size > sizeof stack ||
            !memory_read(&process->memory, call.sp + sample.stack_size, stack + sample.stack_size,
                         size))
            break;
        sample.stack_size += size;
    }
    struct native_stack native;
    unwind_frames(&process->space, &sample, &native);
    size_t count = 0;
    while (count < native.count && !strstr(native.frames[count].function, "_PyEval_EvalFrame"))
        count++;
    while (count--)
        add_named_frame(thread, native.frames[count].function, native.frames[count].label);
}
