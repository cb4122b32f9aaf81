// Where each CPython keeps its threads, frames and code, in a 64-bit build with the GIL. The agent
// reads them in the job, and the Python sampler from outside. A test checks each offset against
// that version's own headers.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PYTHON_VERSIONS "CPython 3.8 to 3.15"

// The same in every version.
enum {
    PYTHON_OBJECT_TYPE = 8,
    PYTHON_OBJECT_LENGTH = 16,
    PYTHON_TYPE_NAME = 24,
    PYTHON_TYPE_DEALLOC = 48,
    PYTHON_TYPE_VECTORCALL_OFFSET = 56,
    PYTHON_TYPE_DICT_OFFSET = 288,
    PYTHON_DICT_KEYS = 32,
    PYTHON_DICT_VALUES = 40,
    PYTHON_MODULE_DICT = 16,
    PYTHON_BYTES_TEXT = 32,
    PYTHON_WEAK_TARGET = 16,
    PYTHON_CELL_CONTENT = 16,
    PYTHON_TEXT_STATE = 32,
    PYTHON_TEXT_WIDTH_UNIT = 4,
    PYTHON_TEXT_IS_COMPACT = 32,
    PYTHON_TEXT_IS_ASCII = 64,
    PYTHON_OWNED_BY_GENERATOR = 1,
    PYTHON_LAST_VISIBLE_OWNER = 2, // Frames with a later owner are the interpreter's own.
};

enum {
    PYTHON_PUBLISHED_SIZE = 1024, // Of the start of _PyRuntime, which holds all published offsets.
    PYTHON_TAG_BITS = 3,          // From 3.14, a frame's pointers to objects may have these set.
};

struct python_state_layout {
    uint32_t runtime_finalizing;
    uint32_t runtime_interpreters;
    uint32_t interpreter_next;
    uint32_t interpreter_threads;
    uint32_t interpreter_modules;
    uint32_t interpreter_collector; // In 3.8, it is in the runtime.
    uint32_t collector_busy;
    uint32_t gil_holder; // These two are in the runtime up to 3.11, and then in the interpreter.
    uint32_t gil_locked;
    uint32_t thread_next;
    uint32_t thread_frame; // In 3.11 and 3.12 it leads to a "cframe", which has the frame.
    uint32_t thread_pthread;
    uint32_t thread_id; // 0 before 3.11.
};

struct python_layout {
    uint32_t minor;
    uint32_t return_value; // Two opcodes, or 0.
    uint32_t return_constant;
    uint32_t cframe_frame;
    uint32_t frame_caller;
    uint32_t frame_code;
    uint32_t frame_instruction; // A number up to 3.10, and then a pointer into the code object.
    uint32_t frame_owner;
    uint32_t frame_locals;
    uint32_t code_file;
    uint32_t code_name; // From 3.11, the qualified one, as Thread.run.
    uint32_t code_lines;
    uint32_t code_first_line;
    uint32_t code_first_traceable;
    uint32_t code_instructions;
    uint32_t ascii_text;
    uint32_t compact_text;
    uint32_t tuple_items;
    uint32_t type_shared_keys; // From 3.11, the names of its instances' attributes.
    struct python_state_layout state;
    // From 3.13 the interpreter publishes its state's offsets. These say where.
    struct python_state_layout published;
};

// `version` is as PY_VERSION_HEX, and `runtime` the start of _PyRuntime. Returns why that Python
// cannot be read, in words that follow "this Python", or NULL.
const char *python_layout_find(uint32_t version, const unsigned char runtime[PYTHON_PUBLISHED_SIZE],
                               struct python_layout *layout);

// From 3.11, frames are no objects, and lie together on a stack.
static inline bool python_has_frame_objects(const struct python_layout *layout)
{
    return layout->minor <= 10;
}

static inline bool python_has_cframe(const struct python_layout *layout)
{
    return layout->minor == 11 || layout->minor == 12;
}
