// In the flight recorder, the keeper deletes the oldest chunks. A writer that outruns it deletes
// its own, so that the newest events always have room.
#pragma once
#include <stddef.h>
#include <stdint.h>

// A zeroed one is ready.
struct recycler {
    uint32_t oldest;         // Earlier sequence numbers are gone.
    uint32_t oldest_stalled; // The same, among those begun since the GPU last made progress.
    int64_t seen_progress_ns;
};

struct writer;

void recycle_chunks(struct writer *writer, size_t wanted_bytes);
