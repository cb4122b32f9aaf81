// Reads one writer's chunks of one capture, in order.
#pragma once
#include "read/session/events.h"

// What a reading thread keeps from one stream to the next.
struct stream_worker {
    struct gatherer gatherer;
    struct record_cursor cursor;
};

MUST_CHECK struct error *read_stream(struct reading *reading, struct stream_worker *worker,
                                     const struct chunk_name *chunks, size_t count);
