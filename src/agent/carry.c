#include "agent/carry.h"

#include "spool/record_sizes.h"

enum {
    LONGEST_CARRIED_NAME = 2000
};

static void remove_open(struct carry *carry, size_t index)
{
    carry->count--;
    for (size_t i = index; i < carry->count; i++)
        carry->open[i] = carry->open[i + 1];
}

static bool is_ended_by(const uint64_t *beginning, uint64_t end)
{
    enum record_type type = record_type_of(*beginning);
    // A call's correlation and a range's domain each come first in the body.
    uint32_t key =
        type == RECORD_CALL_ENTER || type == RECORD_RICH_PUSH ? (uint32_t)beginning[1] : 0;
    return (type == RECORD_CALL_ENTER) == (record_type_of(end) == RECORD_CALL_EXIT) &&
           key == record_argument(end);
}

static void follow(struct carry *carry, uint32_t at, uint32_t clock_at)
{
    const uint64_t *words = carry->chunk->words;
    enum record_type type = record_type_of(words[at]);
    if (type == RECORD_PUSH || type == RECORD_RICH_PUSH || type == RECORD_OPERATOR ||
        type == RECORD_CALL_ENTER) {
        if (carry->count == MOST_CARRIED)
            remove_open(carry, 0);
        carry->open[carry->count++] = (struct carried){at, clock_at};
    } else if (type == RECORD_POP || type == RECORD_CALL_EXIT) {
        size_t index = carry->count;
        while (index && !is_ended_by(&words[carry->open[index - 1].at], words[at]))
            index--;
        if (index)
            remove_open(carry, index - 1);
    } else if (type == RECORD_THREAD && words[at + 1]) {
        carry->count = 0;
    }
}

static size_t name_length(const struct chunk *chunk, uint32_t name)
{
    bool is_local = name && name < chunk->committed;
    return is_local ? strnlen((const char *)&chunk->words[name], LONGEST_CARRIED_NAME) : 0;
}

static uint32_t symbol_of(const uint64_t *record)
{
    struct enter_body body = {0};
    if (record_type_of(*record) == RECORD_CALL_ENTER)
        memcpy(&body, record + 1, sizeof body);
    return body.symbol;
}

void carry_find(struct carry *carry, const struct chunk *chunk)
{
    carry->chunk = chunk;
    carry->count = carry->events = 0;
    uint32_t used = chunk->committed;
    for (uint32_t at = 0, clock_at = 0, size; at < used; at += size) {
        size = (uint32_t)record_words(chunk->words[at]);
        if (!size || size > used - at)
            break;
        enum record_type type = record_type_of(chunk->words[at]);
        clock_at = type == RECORD_CLOCK ? at + 1 : clock_at;
        carry->events += at >= chunk->carried_words && record_is_event(type);
        follow(carry, at, clock_at);
    }
    carry->words = 0;
    for (size_t i = 0; i < carry->count; i++) {
        const uint64_t *record = &chunk->words[carry->open[i].at];
        carry->words += RECORD_ROOM + name_words(name_length(chunk, record_argument(*record))) +
                        name_words(name_length(chunk, symbol_of(record)));
    }
}

static uint32_t copy_name(const struct chunk *chunk, uint32_t name, struct writer *writer)
{
    if (!name || name & REGISTERED_NAME)
        return name;
    size_t length = name_length(chunk, name);
    return length ? writer_define_name(writer, (const char *)&chunk->words[name], length) : 0;
}

void carry_copy(const struct carry *carry, struct writer *writer)
{
    const struct chunk *old = carry->chunk;
    for (size_t i = 0; i < carry->count; i++) {
        const uint64_t *record = &old->words[carry->open[i].at];
        uint32_t clock_at = carry->open[i].clock_at;
        writer_append(writer, record_head(RECORD_CLOCK, 0, 0),
                      clock_at ? (const void *)&old->words[clock_at] : &old->opened,
                      sizeof old->opened);
        union {
            struct enter_body call;
            struct nvtx_body range;
        } body;
        size_t size = (record_words(*record) - 1) * sizeof *record;
        memcpy(&body, record + 1, size);
        if (symbol_of(record))
            body.call.symbol = copy_name(old, symbol_of(record), writer);
        uint64_t name = copy_name(old, record_argument(*record), writer);
        writer_append(writer, name << 32 | (uint32_t)*record, &body, size);
    }
    if (!carry->count)
        return;
    writer->chunk->carried_words = writer->used;
    writer_append(writer, record_head(RECORD_CLOCK, 0, 0), &writer->chunk->opened,
                  sizeof old->opened);
}
