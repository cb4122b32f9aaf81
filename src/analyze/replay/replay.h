// The one predictor: runs a dependency graph again, with a change made. `analyze`, `whatif` and the
// page all get their figures here.
#pragma once
#include "model/dependencies.h"

#include <math.h>

// An edit of a graph. A zeroed one changes nothing.
struct change_set {
    // For each account, what its scalable time is multiplied by. At 0, its waits are gone too.
    double *factors;
    const int64_t *lengths; // For each edge, in place of its scalable time. Borrowed; may be NULL.
    double saved_share; // Of the step, by another schedule, which no replay of this one can show.
    bool drops_waits;   // All of them.
    bool evens_ranks;   // A collective begins when its median rank comes, and not its last.
};

struct replayed_step {
    uint32_t end;     // An instant.
    int64_t duration; // As step_sum would give it.
    int64_t period;   // With the time since the step before.
};

struct replay {
    int64_t *times;    // For each instant.
    uint32_t *binding; // For each instant, the edge that came last; NO_ITEM if it has none.
    ARRAY(struct replayed_step) steps; // Of all parts, in order.
    ARRAY(int64_t) arrivals;           // Scratch.
};

// `graph` is finished. `out` is zeroed, or was used with the same graph before.
MUST_CHECK struct error *replay_graph(const struct graph *graph, const struct change_set *change,
                                      struct replay *out);
void replay_deinit(struct replay *replay);

// Follows the edges that came last, backwards. Set `instant` and `left`, and zero the rest.
struct path_cursor {
    uint32_t instant;
    int64_t left; // The time that is still to be accounted for.
    int64_t owed; // By edges that went forwards, as where two clocks disagree.
};
// Gives the next edge of an unchanged replay, and how much of its end lies on the path. Returns
// NULL where the path ends; `left` is then the time that no edge explains.
const struct edge *next_on_path(const struct graph *graph, const struct replay *replay,
                                struct path_cursor *cursor, int64_t *length);

// Times come from files, so a product of them may be absurd.
static inline int64_t whole_ns(double ns)
{
    return isnan(ns) ? 0 : llround(fmax(fmin(ns, 0x1p61), -0x1p61));
}

// Appends a sentence for each kind of guess that a graph rests on. They lie in `arena`.
typedef ARRAY(const char *) sentence_list;
MUST_CHECK struct error *list_guesses(const struct graph *graph, struct arena *arena,
                                      sentence_list *out);
