// Gathers events, a row at a time, into batches for a trace. It keeps the selected columns, and
// widens the trace's span. Each reading thread has its own: set `trace` and zero the rest.
#pragma once
#include "trace/trace.h"

struct collector {
    struct trace *trace;
    struct batch *filling[EVENT_KIND_COUNT];
    uint64_t unwanted[EVENT_KIND_COUNT];
    bool has_span;
    int64_t start;
    int64_t end;
};

// The duration must not be negative, nor the end overflow.
MUST_CHECK struct error *collector_add(struct collector *collector, enum event_kind kind,
                                       const struct event *event);
// Hands the trace all that has been added. The collector can be used again.
MUST_CHECK struct error *collector_flush(struct collector *collector);
void collector_deinit(struct collector *collector); // Drops what was not flushed.
