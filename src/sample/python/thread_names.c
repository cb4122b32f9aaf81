#include "sample/python/thread_names.h"

#include "base/array.h"
#include "cpython/decode.h"

#include <stdlib.h>

enum {
    WORD = sizeof(uint64_t),
    KEYS_HEAD_SIZE = 40,
    TEXT_HEAD_SIZE = 40,
    MOST_ENTRIES = 1 << 17,
    // The keys of a dict, up to 3.10 and from 3.11.
    OLD_KEYS_SIZE = 8,
    OLD_KEYS_USED = 32,
    OLD_KEYS_INDEX = 40,
    KEYS_INDEX_LOG2 = 9,
    KEYS_KIND = 10, // 0 if its entries hold hashes.
    KEYS_USED = 24,
    KEYS_INDEX = 32,
    // From 3.11, an instance's dict or its values lie before the object.
    MANAGED_DICT = 24,
    MANAGED_VALUES_3_11 = 32,
    // From 3.13, the values follow the object's head, and have a head of their own.
    INLINE_VALUES = 16,
    VALUES_HEAD_SIZE = 8,
};

struct reader {
    struct memory *memory;
    const struct python_layout *layout;
};

// A dict's entries, or an instance's. Each ends in its key and its value.
struct entries {
    uint64_t *words;
    size_t count;
    size_t width;    // In words. With three, the first is the key's hash.
    uint64_t values; // Where they are kept apart from the keys; otherwise 0.
};

static void entries_deinit(struct entries *entries)
{
    free(entries->words);
}

static uint64_t old_index_size(uint64_t slots)
{
    if (slots <= UINT8_MAX)
        return slots;
    return slots <= UINT16_MAX ? slots * sizeof(uint16_t) : slots * sizeof(uint32_t);
}

// The process runs on meanwhile, so what is read may be nonsense. Then nothing is found in it.
static struct entries read_entries(struct reader reader, uint64_t keys, uint64_t values)
{
    unsigned char head[KEYS_HEAD_SIZE];
    if (!keys || !memory_read(reader.memory, keys, head, sizeof head))
        return (struct entries){0};
    struct entries entries = {.values = values, .width = 3};
    uint64_t first;
    if (reader.layout->minor <= 10) {
        entries.count = word_at(head, OLD_KEYS_USED);
        first = keys + OLD_KEYS_INDEX + old_index_size(word_at(head, OLD_KEYS_SIZE));
    } else {
        entries.count = word_at(head, KEYS_USED);
        entries.width = head[KEYS_KIND] ? 2 : 3;
        first = keys + KEYS_INDEX + (UINT64_C(1) << head[KEYS_INDEX_LOG2] % 64);
    }
    size_t size = entries.count * entries.width * WORD;
    entries.words = entries.count && entries.count <= MOST_ENTRIES ? malloc(size) : NULL;
    if (!entries.words || !memory_read(reader.memory, first, entries.words, size))
        entries.count = 0;
    return entries;
}

static struct entries entries_of_dict(struct reader reader, uint64_t dict)
{
    if (!dict)
        return (struct entries){0};
    uint64_t values = memory_word(reader.memory, dict + PYTHON_DICT_VALUES);
    if (values && reader.layout->minor >= 13)
        values += VALUES_HEAD_SIZE;
    return read_entries(reader, memory_word(reader.memory, dict + PYTHON_DICT_KEYS), values);
}

static struct entries entries_of_instance(struct reader reader, uint64_t object)
{
    struct memory *memory = reader.memory;
    uint32_t minor = reader.layout->minor;
    uint64_t type = memory_word(memory, object + PYTHON_OBJECT_TYPE);
    if (minor <= 10)
        return entries_of_dict(
            reader,
            memory_word(memory, object + memory_word(memory, type + PYTHON_TYPE_DICT_OFFSET)));
    uint64_t dict = memory_word(memory, object - MANAGED_DICT);
    bool is_values = minor == 12 && dict & 1; // It then points one byte before them.
    if (dict && !is_values)
        return entries_of_dict(reader, dict);
    uint64_t values = object + INLINE_VALUES + VALUES_HEAD_SIZE;
    if (minor == 11)
        values = memory_word(memory, object - MANAGED_VALUES_3_11);
    else if (minor == 12)
        values = dict + 1;
    return read_entries(reader, memory_word(memory, type + reader.layout->type_shared_keys),
                        values);
}

static uint64_t value_of(struct reader reader, const struct entries *entries, size_t index)
{
    if (entries->values)
        return memory_word(reader.memory, entries->values + index * WORD);
    return entries->words[(index + 1) * entries->width - 1];
}

static bool read_text(struct reader reader, uint64_t object, char text[THREAD_NAME_SIZE])
{
    unsigned char head[TEXT_HEAD_SIZE];
    if (!object || !memory_read(reader.memory, object, head, sizeof head))
        return false;
    struct python_text found = python_text_find(reader.layout, head);
    if (found.length > THREAD_NAME_SIZE)
        found.length = THREAD_NAME_SIZE;
    uint32_t characters[THREAD_NAME_SIZE];
    if (!found.offset || !found.length ||
        !memory_read(reader.memory, object + found.offset, characters, found.length * found.width))
        return false;
    python_text_encode(characters, found, text, THREAD_NAME_SIZE);
    return true;
}

// Takes the entries over. Returns 0 if they have no such key.
static uint64_t look_up(struct reader reader, struct entries given, const char *key)
{
    CLEANUP(entries_deinit) struct entries entries = given;
    char text[THREAD_NAME_SIZE];
    for (size_t i = 0; i < entries.count; i++)
        if (read_text(reader, entries.words[(i + 1) * entries.width - 2], text) &&
            strcmp(text, key) == 0)
            return value_of(reader, &entries, i);
    return 0;
}

uint64_t find_thread_table(struct memory *memory, const struct python_layout *layout,
                           uint64_t interpreter)
{
    struct reader reader = {memory, layout};
    uint64_t modules = memory_word(memory, interpreter + layout->state.interpreter_modules);
    uint64_t module = look_up(reader, entries_of_dict(reader, modules), "threading");
    uint64_t members = module ? memory_word(memory, module + PYTHON_MODULE_DICT) : 0;
    return look_up(reader, entries_of_dict(reader, members), "_active");
}

bool read_thread_name(struct memory *memory, const struct python_layout *layout, uint64_t table,
                      uint64_t pthread, char name[THREAD_NAME_SIZE])
{
    struct reader reader = {memory, layout};
    CLEANUP(entries_deinit) struct entries threads = entries_of_dict(reader, table);
    // The keys are integers, and one as small as an address is its own hash.
    for (size_t i = 0; threads.width == 3 && i < threads.count; i++) {
        uint64_t thread = threads.words[3 * i] == pthread ? value_of(reader, &threads, i) : 0;
        if (thread)
            return read_text(reader, look_up(reader, entries_of_instance(reader, thread), "_name"),
                             name);
    }
    return false;
}
