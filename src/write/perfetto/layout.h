// Puts a trace's events in the order of Perfetto's tracks, and ties GPU work to its launches.
#pragma once
#include "trace/trace.h"

enum row_type {
    ROW_THREAD, // Its id is the thread's.
    ROW_RANGES, // A process's start/end ranges, which belong to no thread.
    ROW_STREAM,
    ROW_COUNTER, // Its id is the counter's name.
};

// What one line of the timeline shows. It takes several tracks where its events overlap.
struct timeline_row {
    int64_t process;
    int64_t type;
    int64_t device;
    int64_t id;
};

struct slice {
    int64_t start;
    int64_t end;
    const struct batch *batch;
    uint32_t index; // In the batch.
    uint32_t row;
    // A call leads to its first GPU operation, and that to the next: a slice's place plus one, or
    // 0.
    size_t next_launched;
    bool was_launched;
};

struct layout {
    ARRAY(struct timeline_row) rows;
    ARRAY(struct slice) slices; // By row, then by start, with the enclosing one first.
};

MUST_CHECK struct error *layout_build(struct layout *layout, const struct trace *trace);
void layout_deinit(struct layout *layout);
