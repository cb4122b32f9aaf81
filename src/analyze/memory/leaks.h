// Lines whose tensors outlive their step, step after step.
#pragma once
#include "analyze/memory/history.h"

struct leak {
    int64_t bytes_per_step; // Of all such lines; 0 if there is no leak.
    size_t lines;
    stack_id line; // The one that leaks most,
    int64_t line_bytes_per_step;
    size_t steps; // and in how many steps.
};

MUST_CHECK struct error *find_leak(const struct memory_history *history, int64_t peak,
                                   struct leak *out);
