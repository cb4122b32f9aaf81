// Whether the ranks in several traces are those of one run, and all of them.
#pragma once
#include "read/inputs.h"
#include "trace/trace.h"

// `traces` has one for each of the inputs, or NULL. Fails if they are of different runs, and warns
// `job` of ranks that are missing.
MUST_CHECK struct error *check_ranks(const struct trace *const *traces, const struct inputs *inputs,
                                     struct trace *job);
