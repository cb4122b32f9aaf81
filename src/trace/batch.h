// Events of one kind, in columns and in no promised order. Readers make batches, on all cores.
#pragma once
#include "base/error.h"
#include "trace/schema.h"

#include <stddef.h>

enum {
    BATCH_MAX_EVENTS = 1 << 16
};

struct batch {
    enum event_kind kind;
    field_set fields; // The columns that are not NULL.
    size_t count;
    size_t capacity;
    int64_t *columns[FIELD_COUNT];
};

// The columns are not initialised. Those of `fields` that the kind lacks are left out.
MUST_CHECK struct error *batch_create(enum event_kind kind, field_set fields, size_t capacity,
                                      struct batch **out);
void batch_destroy(struct batch *batch); // Accepts NULL.

static inline int64_t batch_value(const struct batch *batch, enum field field, size_t row)
{
    return batch->columns[field] ? batch->columns[field][row] : 0;
}

void batch_read_event(const struct batch *batch, size_t row, struct event *out);
