// Who waits for whom. A collective ends on all its ranks at once, so the rank whose kernel was the
// shortest came last, and what the others' kernels took beyond that was waiting. Only durations
// are compared: the hosts' clocks need not agree.
#pragma once
#include "analyze/facts/facts.h"

struct rank_wait {
    int64_t matched; // Its collectives that all the other ranks have too.
    int64_t waited;
    int64_t came_last;
    int64_t worst_start; // The collective at which it kept the others waiting longest.
    int64_t worst_delay;
};

struct waits {
    ARRAY(struct rank_wait) ranks; // One for each item of the job's facts.
    size_t taking_part;            // The processes that have collectives.
    bool has_straggler;
    size_t straggler; // Its place.
    int64_t cost;     // How much longer the median other rank waited than it did.
    int64_t examined;
};

// `job` has its devices and collectives. Free `out` with free_pointer().
MUST_CHECK struct error *match_collectives(const job_facts *job, struct waits *out);
