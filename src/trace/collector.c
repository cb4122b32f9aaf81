#include "trace/collector.h"

// Batches start small, so that a thousand small traces do not each hold a large one.
enum {
    FIRST_CAPACITY = 1 << 12,
    GROWTH = 4
};

static struct error *hand_over(struct collector *collector, enum event_kind kind)
{
    struct batch *batch = collector->filling[kind];
    collector->filling[kind] = NULL;
    return batch ? trace_add_batch(collector->trace, batch) : NULL;
}

static struct error *next_batch(struct collector *collector, enum event_kind kind)
{
    const struct batch *full = collector->filling[kind];
    size_t capacity = full ? full->capacity * GROWTH : FIRST_CAPACITY;
    TRY(hand_over(collector, kind));
    return batch_create(kind, collector->trace->selection.fields[kind],
                        capacity < BATCH_MAX_EVENTS ? capacity : BATCH_MAX_EVENTS,
                        &collector->filling[kind]);
}

struct error *collector_add(struct collector *collector, enum event_kind kind,
                            const struct event *event)
{
    int64_t start = event->values[FIELD_START];
    bool lasts = event_schemas[kind].fields & FIELDS(DURATION);
    int64_t end = start + (lasts ? event->values[FIELD_DURATION] : 0);
    collector->start = collector->has_span && collector->start < start ? collector->start : start;
    collector->end = collector->has_span && collector->end > end ? collector->end : end;
    collector->has_span = true;

    if (!collector->trace->selection.fields[kind]) {
        collector->unwanted[kind]++;
        return NULL;
    }
    struct batch *batch = collector->filling[kind];
    if (!batch || batch->count == batch->capacity) {
        TRY(next_batch(collector, kind));
        batch = collector->filling[kind];
    }
    size_t row = batch->count++;
    FOR_EACH_BIT(field, batch->fields)
        batch->columns[field][row] = event->values[field];
    return NULL;
}

struct error *collector_flush(struct collector *collector)
{
    if (collector->has_span)
        trace_widen_span(collector->trace, collector->start, collector->end);
    for (enum event_kind kind = 0; kind < EVENT_KIND_COUNT; kind++) {
        if (collector->unwanted[kind])
            trace_count_events(collector->trace, kind, collector->unwanted[kind]);
        collector->unwanted[kind] = 0;
        TRY(hand_over(collector, kind));
    }
    return NULL;
}

void collector_deinit(struct collector *collector)
{
    for (size_t kind = 0; kind < EVENT_KIND_COUNT; kind++)
        batch_destroy(collector->filling[kind]);
    *collector = (struct collector){0};
}
