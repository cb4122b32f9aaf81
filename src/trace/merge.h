// Joins traces into one job.
#pragma once
#include "trace/trace.h"

// Moves the events of `part` into `job`, which has the same selection, and copies all else.
// Times are shifted to the job's origin, where both origins are known. `part` is left without
// events.
MUST_CHECK struct error *trace_absorb(struct trace *job, struct trace *part);
