// Packing a capture while it is on, so that little is left for its end: a pod that is deleted may
// have two seconds. It is only a head start. The chunks stay until the trace is in its place, and
// whenever this fails, they are packed as usual.
#pragma once
#include "base/output_file.h"
#include "session/worker.h"

extern const struct worker_task early_pack_task;

// Starts a worker, as worker_start() does. It ends when the trace has been handed over, or the
// capture is gone. This needs no lock.
MUST_CHECK struct error *start_early_pack(const struct session *session, uint32_t generation,
                                          int *child);
// For whoever packs the capture, once it is over and drained. If it has been packed early, this
// waits for the rest, and gives the trace and the drops that it reports.
bool take_early_pack(struct session *session, uint32_t generation, struct output_file *file,
                     struct tally *reported);
