// A summary's digests: for each process and name, the statistics of the events' durations or sizes.
#pragma once
#include "model/labeller.h"
#include "statistics/groups.h"
#include "trace/batcher.h"

void digests_select(struct selection *selection);
// Adds digests of the events that the trace holds. Those that it has already are not repeated.
MUST_CHECK struct error *digest_events(const struct trace *trace, struct batcher *out);
// Adds the trace's digests to the groups that group_events() is making.
MUST_CHECK struct error *group_digests(const struct trace *trace, const struct grouping *grouping,
                                       struct labeller *labeller, struct groups *groups);
