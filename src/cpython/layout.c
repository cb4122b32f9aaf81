#include "cpython/layout.h"

#include <string.h>

enum {
    RELEASE_CANDIDATE = 0xc, // Layouts are frozen from then on.
    PUBLISHED_FREE_THREADED = 16,
};

// clang-format off
static const struct python_layout layouts[] = {
    {.minor = 8, .frame_caller = 24, .frame_code = 32, .frame_instruction = 104,
     .frame_locals = 360, .code_file = 104, .code_name = 112, .code_lines = 120,
     .code_first_line = 40, .ascii_text = 48, .compact_text = 72, .tuple_items = 24,
     .state = {.runtime_finalizing = 16, .runtime_interpreters = 32, .interpreter_next = 0,
     .interpreter_collector = 344, .collector_busy = 200, .thread_next = 8, .thread_pthread = 176,
     .interpreter_threads = 8, .thread_frame = 24, .gil_holder = 1160, .gil_locked = 1168,
     .interpreter_modules = 56}},
    {.minor = 9, .frame_caller = 24, .frame_code = 32, .frame_instruction = 104,
     .frame_locals = 360, .code_file = 104, .code_name = 112, .code_lines = 120,
     .code_first_line = 40, .ascii_text = 48, .compact_text = 72, .tuple_items = 24,
     .state = {.runtime_finalizing = 16, .runtime_interpreters = 32, .interpreter_next = 0,
     .interpreter_collector = 616, .collector_busy = 200, .thread_next = 8, .thread_pthread = 176,
     .interpreter_threads = 8, .thread_frame = 24, .gil_holder = 360, .gil_locked = 368,
     .interpreter_modules = 856}},
    {.minor = 10, .frame_caller = 24, .frame_code = 32, .frame_instruction = 96,
     .frame_locals = 352, .code_file = 104, .code_name = 112, .code_lines = 120,
     .code_first_line = 40, .ascii_text = 48, .compact_text = 72, .tuple_items = 24,
     .state = {.runtime_finalizing = 16, .runtime_interpreters = 32, .interpreter_next = 0,
     .interpreter_collector = 616, .collector_busy = 200, .thread_next = 8, .thread_pthread = 176,
     .interpreter_threads = 8, .thread_frame = 24, .gil_holder = 360, .gil_locked = 368,
     .interpreter_modules = 856}},
    {.minor = 11, .return_value = 83, .type_shared_keys = 872,
     .frame_caller = 48, .frame_owner = 69, .frame_locals = 72,
     .code_instructions = 184, .code_first_traceable = 168, .frame_code = 32,
     .frame_instruction = 56, .cframe_frame = 8, .code_file = 112, .code_name = 128,
     .code_lines = 136, .code_first_line = 72, .ascii_text = 48, .compact_text = 72,
     .tuple_items = 24, .state = {.runtime_finalizing = 24, .runtime_interpreters = 40,
     .interpreter_next = 0, .interpreter_collector = 648, .collector_busy = 200, .thread_next = 8,
     .thread_pthread = 152, .interpreter_threads = 16, .thread_frame = 56, .thread_id = 160,
     .gil_holder = 368, .gil_locked = 376, .interpreter_modules = 888}},
    {.minor = 12, .return_value = 83, .return_constant = 121, .type_shared_keys = 880,
     .frame_caller = 8, .frame_owner = 70, .frame_locals = 72,
     .code_instructions = 192, .code_first_traceable = 176, .frame_code = 0,
     .frame_instruction = 56, .cframe_frame = 0, .code_file = 112, .code_name = 128,
     .code_lines = 136, .code_first_line = 68, .ascii_text = 40, .compact_text = 56,
     .tuple_items = 24, .state = {.runtime_finalizing = 24, .runtime_interpreters = 40,
     .interpreter_next = 0, .interpreter_collector = 112, .collector_busy = 200, .thread_next = 8,
     .thread_pthread = 136, .interpreter_threads = 72, .thread_frame = 56, .thread_id = 144,
     .gil_holder = 1048, .gil_locked = 1056, .interpreter_modules = 944}},
    {.minor = 13, .return_value = 36, .return_constant = 103, .type_shared_keys = 880,
     .frame_caller = 8, .frame_owner = 70, .frame_locals = 72,
     .code_instructions = 200, .code_first_traceable = 184, .frame_code = 0,
     .frame_instruction = 56, .code_file = 112, .code_name = 128, .code_lines = 136,
     .code_first_line = 68, .ascii_text = 40, .compact_text = 56, .tuple_items = 24,
     .published = {.runtime_finalizing = 32, .runtime_interpreters = 40, .interpreter_next = 64,
     .interpreter_threads = 72, .gil_holder = 144, .gil_locked = 136, .thread_next = 168,
     .thread_frame = 184, .thread_pthread = 192, .thread_id = 200, .interpreter_collector = 80,
     .collector_busy = 576, .interpreter_modules = 88}},
    {.minor = 14, .return_value = 35, .type_shared_keys = 880,
     .frame_caller = 8, .frame_owner = 74, .frame_locals = 80,
     .code_instructions = 208, .code_first_traceable = 192, .frame_code = 0,
     .frame_instruction = 56, .code_file = 112, .code_name = 128, .code_lines = 136,
     .code_first_line = 68, .ascii_text = 40, .compact_text = 56, .tuple_items = 32,
     .published = {.runtime_finalizing = 32, .runtime_interpreters = 40, .interpreter_next = 64,
     .interpreter_threads = 72, .gil_holder = 152, .gil_locked = 144, .thread_next = 192,
     .thread_frame = 208, .thread_pthread = 216, .thread_id = 224, .interpreter_collector = 88,
     .collector_busy = 656, .interpreter_modules = 96}},
    {.minor = 15, .return_value = 33, .type_shared_keys = 888,
     .frame_caller = 8, .frame_owner = 74, .frame_locals = 80,
     .code_instructions = 208, .code_first_traceable = 192, .frame_code = 0,
     .frame_instruction = 56, .code_file = 112, .code_name = 128, .code_lines = 136,
     .code_first_line = 68, .ascii_text = 40, .compact_text = 56, .tuple_items = 32,
     .published = {.runtime_finalizing = 32, .runtime_interpreters = 40, .interpreter_next = 64,
     .interpreter_threads = 72, .gil_holder = 152, .gil_locked = 144, .thread_next = 192,
     .thread_frame = 208, .thread_pthread = 240, .thread_id = 248, .interpreter_collector = 88,
     .collector_busy = 760, .interpreter_modules = 96}},
};
// clang-format on

static uint32_t published(const unsigned char *runtime, uint32_t place)
{
    uint64_t value;
    memcpy(&value, runtime + place, sizeof value);
    return (uint32_t)value;
}

static const char *take_published(const unsigned char *runtime, struct python_layout *layout)
{
    if (memcmp(runtime, "xdebugpy", strlen("xdebugpy")) != 0)
        return "does not publish its layout";
    if (published(runtime, PUBLISHED_FREE_THREADED))
        return "is a free-threaded build";
#define TAKE(member) .member = published(runtime, layout->published.member)
    layout->state = (struct python_state_layout){
        TAKE(runtime_finalizing),  TAKE(runtime_interpreters), TAKE(interpreter_next),
        TAKE(interpreter_threads), TAKE(interpreter_modules),  TAKE(interpreter_collector),
        TAKE(collector_busy),      TAKE(gil_holder),           TAKE(gil_locked),
        TAKE(thread_next),         TAKE(thread_frame),         TAKE(thread_pthread),
        TAKE(thread_id),
    };
    return NULL;
}

const char *python_layout_find(uint32_t version, const unsigned char runtime[PYTHON_PUBLISHED_SIZE],
                               struct python_layout *layout)
{
    for (size_t i = 0; i < sizeof layouts / sizeof layouts[0]; i++) {
        if (version >> 16 != (3 << 8 | layouts[i].minor))
            continue;
        if ((version >> 4 & 0xf) < RELEASE_CANDIDATE)
            return "is an alpha or beta release";
        *layout = layouts[i];
        return layout->published.thread_frame ? take_published(runtime, layout) : NULL;
    }
    return "is not one of " PYTHON_VERSIONS;
}
