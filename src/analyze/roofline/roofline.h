// The rates of an operator's calls, against the limits of their GPU.
#pragma once
#include "analyze/roofline/costs.h"
#include "analyze/roofline/gpus.h"
#include "model/kernel_kinds.h"
#include "trace/summary_rows.h"

// Each figure is 0 where it is unknown.
struct rates {
    double tflops;
    double gigabytes_per_second;
    double least_time; // Of all the calls, at the peak rate of what bounds them.
    bool is_compute_bound;
    bool is_beyond_peak; // A rate was left out for that.
};

// Of one call. `usage` names the operator, and its kernel tells whether fp32 ran as TF32.
struct cost cost_of_usage(const struct names *names, const struct usage *usage);
// Its arguments if they can change its cost, as a convolution's stride does; otherwise 0.
int64_t arguments_in_cost(const struct names *names, const struct usage *usage);
// Of `calls` calls that each have that cost, and took `time` together.
struct rates measure_rates(struct peaks peaks, struct cost cost, int64_t calls, int64_t time);
