// Runs a history through the model of the allocator: as it was, to learn whether the model is right
// for this job, and with a change, to learn what that would do.
#pragma once
#include "analyze/memory/history.h"

struct replay_check {
    const char *obstacle; // Why nothing may be predicted, or NULL.
    size_t allocations;
    size_t agreed; // So many got their recorded address, before the first that did not.
    bool is_expandable;
};

MUST_CHECK struct error *check_replay(const struct memory_history *history,
                                      struct replay_check *out);

struct replay_plan {
    bool is_expandable;
    int64_t limit;        // Of what may be reserved; 0 for none.
    const int64_t *sizes; // One for each tensor, or NULL for the recorded ones.
};

struct replay_outcome {
    bool fits;
    int64_t most_reserved;
};

// It starts from an empty allocator, and goes to the end, or to the last failure and its request.
MUST_CHECK struct error *replay_history(const struct memory_history *history,
                                        struct replay_plan plan, struct replay_outcome *out);
