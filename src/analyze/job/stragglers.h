// Who waits for whom. A collective ends on all its ranks at once, so the rank whose kernel was the
// shortest came last, and what the others' kernels took beyond that was waiting. Only durations
// are compared: the hosts' clocks need not agree.
//
// A rank that is late because it waited itself has as much waiting in all as those that it holds
// up. So the one that caused it all is the one that waited less than its peers.
#pragma once
#include "analyze/facts/facts.h"
#include "analyze/matching.h"

enum part_of_run {
    IN_LOOP,
    IN_SET_UP,
    PART_COUNT
};

struct lateness {
    int64_t matched;
    int64_t came_last;
    int64_t worst_start; // The collective at which it kept the others waiting longest.
    int64_t worst_delay;
    int64_t worst_operation;
};

struct rank_wait {
    int64_t matched; // Its collectives that other ranks have too.
    int64_t waited;
    int64_t came_last;
    int64_t held_up[PART_COUNT]; // The waiting that no other kernel hid.
    struct lateness late[PART_COUNT];
    size_t component; // The same for ranks that wait for each other, even through others.
};

struct straggler {
    size_t place;
    enum part_of_run part;
    int64_t cost; // How much longer its median peer waited than it did.
    int64_t examined;
    size_t further; // The ranks of its component that are not its peers.
};

struct rank_waits {
    ARRAY(struct rank_wait) ranks;      // One for each item of the job's facts.
    ARRAY(struct straggler) stragglers; // At most one for each component and part.
    size_t taking_part;                 // The processes that have collectives.
    size_t assumed;                     // As in struct matching.
    size_t unsafe;
};

// Hears of each matched collective. `places` gives each member's `rank` its place in the job's
// facts.
struct match_listener {
    struct error *(*visit)(void *context, const struct matched *members, size_t count,
                           const size_t *places); // May be NULL.
    void *context;
};

// `job` has its devices, steps and collectives. `out` is zeroed.
MUST_CHECK struct error *find_waits(const struct trace *trace, const job_facts *job,
                                    struct match_listener listener, struct rank_waits *out);
void rank_waits_deinit(struct rank_waits *waits);
