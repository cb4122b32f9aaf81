// What moved between the captures before a change and those after it.
#pragma once
#include "analyze/findings/findings.h"

// Times in a step, by rank, row of the budget and place. Initialise it, then add both sides.
struct movement {
    struct names *names;
    struct key_set keys;
    ARRAY(double) changes; // For each key: after, less before.
    struct map ranks;
};

MUST_CHECK struct error *movement_init(struct movement *movement);
void movement_deinit(struct movement *movement); // Accepts a zeroed one.
// `weight` is one over the number of that side's captures, and negative for the earlier side.
MUST_CHECK struct error *movement_add(struct movement *movement, const struct job_graph *job,
                                      double weight);

// Its texts lie in the movement.
struct moved {
    const char *category; // NULL if nothing explains a third of the change.
    struct str name;
    struct str place; // May be empty.
    int64_t rank;     // NO_RANK unless the others moved less than half as much.
    double time;
};
// `change` is that of the step.
struct moved find_moved(const struct movement *movement, double change);
