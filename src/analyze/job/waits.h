// Who waits for whom. A collective ends on all its ranks at once, so the rank whose kernel was the
// shortest came last, and what the others' kernels took beyond that was waiting. Only durations
// are compared: the hosts' clocks need not agree.
#pragma once
#include "analyze/facts/facts.h"
#include "analyze/matching.h"

enum part_of_run {
    IN_LOOP,
    IN_SET_UP,
    PART_COUNT
};

#define NOT_MATCHED (-1)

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
    int64_t *held_up_in_step;    // NOT_MATCHED for a step without a matched collective.
    struct lateness late[PART_COUNT];
    int64_t late_start; // How much later than the others' its capture began, where they waited.
    bool has_matched_transfers;
    bool is_straggler; // In the loop.
    int64_t stage;     // From 1; 0 outside a pipeline.
    size_t pipeline;   // The place of its first stage.
    size_t next_stage; // The place of that; 0 for the last.
    ARRAY(size_t) groups;
    size_t component; // The same for ranks that wait for each other, even through others.
};

// The ranks that some collective had, other than a send and its receive.
struct peer_group {
    size_t first; // In `members`, which are sorted.
    size_t count;
};

struct straggler {
    size_t place;
    enum part_of_run part;
    int64_t cost; // How much longer its median peer waited than it did.
    int64_t examined;
    bool is_worst;  // Of its component. The others follow it in the list.
    size_t further; // The ranks of its component that are not its peers.
};

struct rank_waits {
    ARRAY(struct rank_wait) ranks;      // One for each item of the job's facts.
    ARRAY(struct straggler) stragglers; // By part, then by component.
    ARRAY(struct peer_group) groups;
    ARRAY(size_t) members;
    bool is_layout_known; // If not, no rank is blamed.
    size_t stages;        // 0 without a pipeline.
    size_t pipelines;
    size_t taking_part; // The processes that have collectives.
    size_t assumed;     // As in struct matching.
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
