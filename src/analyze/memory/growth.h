// A job's memory at another size, from runs at small ones. Each tensor of the largest run is found
// again in the others, by its line and its order, and gets a growth of its own: some are constant,
// most are linear and attention's are quadratic, so no one curve fits the peaks.
#pragma once
#include "analyze/memory/history.h"

enum {
    MOST_SIZED_RUNS = 8
};

#define LARGEST_RUN_SIZE INT64_C(1000000000)

struct sized_run {
    const struct trace *trace;
    const struct memory_history *history;
    int64_t size;
};

struct forecast {
    struct text reason; // Why there is no prediction, or no largest size. Empty if all is given.
    bool is_made;
    int64_t peak;         // At the size that was asked for.
    int64_t reserved;     // 0 if unknown.
    int64_t largest_size; // That fits; 0 if none does, and negative if unknown.
};

// The runs are at least two, in rising order of size. `size` or `gpu_memory` may be 0, for no such
// question. `out` is zeroed; free its reason.
MUST_CHECK struct error *forecast_memory(const struct sized_run *runs, size_t count, int64_t size,
                                         int64_t gpu_memory, struct forecast *out);
