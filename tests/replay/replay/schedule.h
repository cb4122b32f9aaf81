// A tape as one list of steps in the order of time. CUPTI delivered its records in another order.
#pragma once
#include "tape.h"

enum step_type {
    STEP_ENTER,
    STEP_LEAVE,
    STEP_NVTX,
    STEP_WORK
};

struct step {
    uint64_t time;
    size_t order; // Breaks ties, so that calls nest.
    uint32_t thread;
    enum step_type type;
    const struct call_record *call;
    const struct tape_nvtx *nvtx;
    // What the call launches. STEP_WORK carries work whose call is not on the tape.
    const struct tape_record *work;
    size_t work_count;
};

struct schedule {
    struct step *steps;
    size_t count;
};

// Sorts the tape's arrays, and points into them.
struct schedule schedule_make(struct tape *tape);
