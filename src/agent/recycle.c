#include "agent/recycle.h"

#include "agent/storage.h"
#include "agent/writer.h"

#include <stdio.h>

enum {
    STALLED_CHUNKS_KEPT = 4,
    STALL_NS = SECOND
};

void recycle_chunks(struct writer *writer, size_t wanted_bytes)
{
    struct recycler *recycler = &writer->recycler;
    int64_t progress_ns = atomic_load(&session->gpu_progress_ns);
    if (progress_ns != recycler->seen_progress_ns || clock_read_ns() - progress_ns < STALL_NS)
        recycler->oldest_stalled = writer->sequence;
    recycler->seen_progress_ns = progress_ns;

    // The last eighth is left to writers that have nothing to delete.
    int64_t limit = atomic_load(&session->size_cap) / 8 * 7 - (int64_t)wanted_bytes;
    while (atomic_load(&session->size_used) > limit && recycler->oldest + 1 < writer->sequence) {
        // What a hung job writes must not push out the time before the hang.
        bool is_stalled =
            progress_ns && recycler->oldest_stalled + STALLED_CHUNKS_KEPT < writer->sequence;
        char name[48];
        snprintf(name, sizeof name, CHUNK_FILE_FORMAT, writer->generation, writer->stream,
                 is_stalled ? recycler->oldest_stalled++ : recycler->oldest++);
        storage_delete(name);
    }
}
