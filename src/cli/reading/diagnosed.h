// Traces that were read and diagnosed.
#pragma once
#include "analyze/findings/findings.h"
#include "cli/reading/input.h"

// A zeroed one may be deinitialised. It stays put.
struct diagnosed {
    struct trace trace;
    job_facts facts;
    struct job_diagnosis diagnosis;
};

// `step_pattern` may be NULL.
MUST_CHECK struct error *diagnose_input(const struct input *input, const char *step_pattern,
                                        struct diagnosed *out);
MUST_CHECK struct error *diagnose_file(const char *path, struct diagnosed *out); // Silently.
void diagnosed_deinit(struct diagnosed *diagnosed);
