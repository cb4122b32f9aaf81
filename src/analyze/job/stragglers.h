// Names the ranks that are slow. A rank that is late because it waited itself has as much waiting
// in all as those that it holds up. So the one at fault waited less than its peers, step after
// step.
#pragma once
#include "analyze/job/waits.h"

// Fills in `waits->stragglers` from the rest.
MUST_CHECK struct error *name_stragglers(const job_facts *job, struct rank_waits *waits);
