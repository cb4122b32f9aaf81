// Turns the stored rows of one capture's graph back into a graph that can be replayed.
#pragma once
#include "analyze/facts/facts.h"
#include "analyze/replay/replay.h"

struct stored_graph {
    const struct account *accounts;
    size_t account_count;
    const struct stored_edge *edges;
    size_t edge_count;
    const struct sampled_step *steps;
    size_t step_count;
};

// The rows of a capture among its process's facts. They are empty if it has no graph.
struct stored_graph stored_graph_of(const struct facts *facts, int64_t capture);
// Adds it as one part, with its edges in their order, and its accounts numbered from
// `first_account`. Fails if the rows do not fit together.
MUST_CHECK struct error *load_graph(struct stored_graph stored, uint32_t first_account,
                                    struct graph *graph);

static inline double scale_of_account(const struct account *account)
{
    return account->scale ? fabs(real_from_bits(account->scale)) : 1;
}
