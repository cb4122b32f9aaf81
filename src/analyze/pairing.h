// Pairs the sends and receives of a pipeline where they do not name their peer. The two halves of a
// transfer end together, and a stage talks only to its neighbours.
#pragma once
#include "model/collectives.h"

// One stage's transfers, by start.
struct stage_transfers {
    const struct collective *all;
    const uint32_t *places; // In `all`.
    size_t count;
};

struct transfer_pair {
    size_t stages[2];
    const struct collective *halves[2];
};
typedef ARRAY(struct transfer_pair) transfer_pairs;

// `stages` are in the pipeline's order. Leaves `out` empty unless nearly all transfers find a pair.
MUST_CHECK struct error *pair_transfers(const struct stage_transfers *stages, size_t count,
                                        transfer_pairs *out);
