#include "trace/batch.h"

#include <stdlib.h>

struct error *batch_create(enum event_kind kind, field_set fields, size_t capacity,
                           struct batch **out)
{
    if (capacity > BATCH_MAX_EVENTS)
        return error_new("a batch of %zu events is too large", capacity);
    fields &= event_schemas[kind].fields;
    // The padding keeps the columns of one row out of each other's cache sets.
    size_t stride = capacity + 8;
    size_t cells = (size_t)__builtin_popcountll(fields) * stride;
    struct batch *batch = malloc(sizeof *batch + cells * sizeof(int64_t));
    if (!batch)
        return &error_no_memory;
    *batch = (struct batch){.kind = kind, .fields = fields, .capacity = capacity};
    int64_t *column = (int64_t *)(batch + 1);
    FOR_EACH_BIT(field, fields) {
        batch->columns[field] = column;
        column += stride;
    }
    *out = batch;
    return NULL;
}

void batch_destroy(struct batch *batch)
{
    free(batch);
}

void batch_read_event(const struct batch *batch, size_t row, struct event *out)
{
    *out = (struct event){0};
    FOR_EACH_BIT(field, batch->fields)
        out->values[field] = batch->columns[field][row];
}
