// Another mix of requests changes a server's mean step, and is no regression. So each run's steps
// are measured against what the first old run took for the same batches.
#pragma once
#include "analyze/step_change.h"

// Rewrites the periods of all runs, old ones first, as if each had served the first one's batches.
// Changes nothing unless they are a server's, and most of their batches are like those.
MUST_CHECK struct error *level_batches(struct timed_run *runs, size_t count);
