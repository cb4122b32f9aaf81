#include "agent/python/backtrace.h"

#include "agent/hash.h"
#include "agent/notes.h"
#include "agent/python/interpreter.h"
#include "agent/writer.h"
#include "cpython/decode.h"

enum {
    BUCKET_BITS = 15,
    WAYS = 4,
    KNOWN_CODE_BITS = 20,
    DEEPEST_STACK = 4096,
    LONGEST_TEXT = 1024,
};

// One table serves four questions, whose keys are hashed apart.
enum key_kind {
    KEY_WHOLE_STACK = 1,
    KEY_INSTRUCTION,
    KEY_FRAME,
    KEY_CALL,
};

// It needs no lock: an entry whose halves do not belong together matches no key.
struct entry {
    _Atomic uint64_t key_and_id;
    _Atomic uint64_t id;
};

static alignas(64) struct entry table[1 << BUCKET_BITS][WAYS];
// Addresses stand for code, so what rests on them is forgotten whenever known code is freed.
static _Atomic uint64_t epoch;
static _Atomic uint64_t known_code[(1 << KNOWN_CODE_BITS) / 64];
static void (*free_code)(void *code);

INLINE uint32_t recall(uint64_t key)
{
    const struct entry *bucket = table[key >> (64 - BUCKET_BITS)];
    for (size_t way = 0; way < WAYS; way++) {
        uint64_t id = atomic_load_explicit(&bucket[way].id, memory_order_relaxed);
        if ((atomic_load_explicit(&bucket[way].key_and_id, memory_order_relaxed) ^ id) == key)
            return (uint32_t)id;
    }
    return 0;
}

static uint32_t remember(uint64_t key, uint32_t id)
{
    static size_t evictions;
    struct entry *bucket = table[key >> (64 - BUCKET_BITS)];
    size_t way = 0;
    while (way < WAYS && atomic_load(&bucket[way].id))
        way++;
    struct entry *entry = &bucket[way < WAYS ? way : hash_word(1, ++evictions) % WAYS];
    if (id) {
        atomic_store(&entry->id, id);
        atomic_store(&entry->key_and_id, key ^ id);
    }
    return id;
}

INLINE uint64_t key_of(enum key_kind kind, uint64_t first, uint64_t second)
{
    return hash_word(hash_word(kind * 0x9e3779b97f4a7c15U, first), second);
}

INLINE uint64_t session_stack_epoch(void)
{
    return (uint64_t)atomic_load_explicit(&session->stack_epoch, memory_order_relaxed) << 32;
}

static size_t code_bit(const void *code)
{
    return (uintptr_t)code * 0x9e3779b97f4a7c15U >> (64 - KNOWN_CODE_BITS);
}

static void on_code_freed(void *code)
{
    _Atomic uint64_t *word = &known_code[code_bit(code) / 64];
    uint64_t bit = UINT64_C(1) << code_bit(code) % 64;
    if (atomic_load(word) & bit) {
        atomic_fetch_and(word, ~bit);
        atomic_fetch_add(&epoch, 1);
    }
    free_code(code);
}

static void watch_code(const struct interpreter *python, const char *code)
{
    if (!free_code) {
        void (**dealloc)(void *) = (void *)(python->code_type + PYTHON_TYPE_DEALLOC);
        free_code = *dealloc;
        __atomic_store_n(dealloc, on_code_freed, __ATOMIC_SEQ_CST);
    }
    atomic_fetch_or(&known_code[code_bit(code) / 64], UINT64_C(1) << code_bit(code) % 64);
}

static int32_t integer_at(const char *object, size_t offset)
{
    int32_t value;
    memcpy(&value, object + offset, sizeof value);
    return value;
}

// Tells one instruction of one living code object from all others.
INLINE uint64_t instruction_of(const struct python_layout *layout, const char *frame,
                               bool is_object)
{
    if (!is_object)
        return (uintptr_t)pointer_at(frame, layout->frame_instruction);
    return (uintptr_t)pointer_at(frame, layout->frame_code) ^
           (uint64_t)(uint32_t)integer_at(frame, layout->frame_instruction) << 44;
}

INLINE uint64_t hash_frames(const struct python_layout *layout, const char *frame, bool is_object)
{
    uint64_t hash = 0;
    for (size_t caller = layout->frame_caller; frame; frame = pointer_at(frame, caller))
        hash = ((hash << 29 | hash >> 35) ^ instruction_of(layout, frame, is_object)) *
               0xd6e8feb86659fd93U;
    return hash;
}

// The rest runs under the lock of the notes.

static void copy_text(const struct python_layout *layout, const char *object, char *out)
{
    struct python_text text = python_text_find(layout, (const void *)object);
    python_text_encode(object + text.offset, text, out, LONGEST_TEXT);
}

static uint32_t note_frame(struct writer *writer, const char *function, const char *file,
                           uint32_t line)
{
    uint64_t key = key_of(KEY_FRAME, hash_bytes(line, function, strlen(function)),
                          hash_bytes(session_stack_epoch(), file, strlen(file)));
    uint32_t known = recall(key);
    uint32_t names[2] = {0};
    if (known || !writer_ready_for_two(writer, NOTES_GENERATION, function, file, names))
        return known;
    struct frame_body body = {.id = notes_new_id(), .file = names[1], .line = line};
    writer_append(writer, record_head(RECORD_FRAME, 0, names[0]), &body, sizeof body);
    return remember(key, body.id);
}

static int64_t index_of(const struct python_layout *layout, const char *frame, const char *code)
{
    if (python_has_frame_objects(layout))
        return integer_at(frame, layout->frame_instruction);
    return (pointer_at(frame, layout->frame_instruction) - code - layout->code_instructions) / 2;
}

// Python's own tracebacks leave out a frame that is still being set up.
static bool has_begun(const struct python_layout *layout, const char *frame, const char *code)
{
    return python_has_frame_objects(layout) ||
           frame[layout->frame_owner] == PYTHON_OWNED_BY_GENERATOR ||
           index_of(layout, frame, code) >= integer_at(code, layout->code_first_traceable);
}

static uint32_t note_instruction(const struct interpreter *python, struct writer *writer,
                                 const char *frame, uint64_t seen_epoch)
{
    const struct python_layout *layout = &python->layout;
    uint64_t key =
        key_of(KEY_INSTRUCTION, instruction_of(layout, frame, python_has_frame_objects(layout)),
               seen_epoch);
    uint32_t known = recall(key);
    if (known)
        return known;
    const char *code = untagged(pointer_at(frame, layout->frame_code));
    watch_code(python, code);
    static char function[LONGEST_TEXT];
    static char file[LONGEST_TEXT];
    copy_text(layout, pointer_at(code, layout->code_name), function);
    copy_text(layout, pointer_at(code, layout->code_file), file);
    const char *lines = pointer_at(code, layout->code_lines);
    uint32_t line =
        python_line_of(layout, (const void *)(lines + PYTHON_BYTES_TEXT),
                       (uintptr_t)pointer_at(lines, PYTHON_OBJECT_LENGTH),
                       integer_at(code, layout->code_first_line), index_of(layout, frame, code));
    return remember(key, note_frame(writer, function, file, line));
}

static uint32_t note_call(struct writer *writer, uint32_t caller, uint32_t frame)
{
    uint64_t key = key_of(KEY_CALL, caller, frame);
    uint32_t id = frame ? recall(key) : 0;
    uint32_t no_name = 0;
    if (id || !frame || !writer_ready(writer, NOTES_GENERATION, NULL, &no_name))
        return id;
    id = notes_new_id();
    struct stack_body body = {.caller = caller, .frame = frame};
    writer_append(writer, record_head(RECORD_STACK, 0, id), &body, sizeof body);
    return remember(key, id);
}

static bool is_shown(const struct interpreter *python, const char *frame)
{
    const struct python_layout *layout = &python->layout;
    if (!is_visible_frame(layout, frame))
        return false;
    const char *code = untagged(pointer_at(frame, layout->frame_code));
    return code && pointer_at(code, PYTHON_OBJECT_TYPE) == python->code_type &&
           has_begun(layout, frame, code);
}

static uint32_t note_stack(const struct interpreter *python, struct writer *writer,
                           const char *frame, uint64_t seen_epoch)
{
    static const char *frames[DEEPEST_STACK];
    size_t count = 0;
    for (; frame && count < DEEPEST_STACK; frame = pointer_at(frame, python->layout.frame_caller))
        if (is_shown(python, frame))
            frames[count++] = frame;
    uint32_t stack =
        frame ? note_call(writer, 0, note_frame(writer, "(outer frames left out)", "", 0)) : 0;
    const char *thread = python->own_thread();
    while (count--) {
        if (interpreter_has_dropped(python, thread))
            return 0;
        stack =
            note_call(writer, stack, note_instruction(python, writer, frames[count], seen_epoch));
        if (!stack) {
            session_report(session_generation() | 1,
                           "some Python stacks were not recorded: the session had no room");
            return 0;
        }
    }
    return stack;
}

SLOW_PATH static uint32_t learn(const struct interpreter *python, const char *frame, uint64_t key,
                                uint64_t seen_epoch)
{
    AS_GUEST;
    struct writer *writer = notes_lock();
    if (!writer)
        return 0;
    uint32_t stack = remember(key, note_stack(python, writer, frame, seen_epoch));
    notes_unlock();
    return stack;
}

uint32_t python_backtrace(void)
{
    const struct interpreter *python = interpreter_find();
    const char *frame = python ? interpreter_own_frame(python) : NULL;
    if (!frame)
        return 0;
    uint64_t seen_epoch = atomic_load(&epoch) + session_stack_epoch();
    const struct python_layout *layout = &python->layout;
    uint64_t hash = python_has_frame_objects(layout) ? hash_frames(layout, frame, true)
                                                     : hash_frames(layout, frame, false);
    uint64_t key = key_of(KEY_WHOLE_STACK, hash, seen_epoch);
    uint32_t stack = recall(key);
    return likely(stack) ? stack : learn(python, frame, key, seen_epoch);
}
