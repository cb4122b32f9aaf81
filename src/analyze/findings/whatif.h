// Predicts a job's step time with some of its findings fixed, and some of its durations scaled.
#pragma once
#include "analyze/findings/findings.h"

// Without steps, each time is that of the whole span.
struct prediction {
    struct step_time measured;
    double replayed; // The median, with no change.
    struct step_time predicted;
    size_t steps; // Of all ranks; 0 if there are none.
};

// Checks the name of a fix, which is RULE or RULE:SUBJECT, before any trace is read.
MUST_CHECK struct error *check_fix_name(const char *name);
// The finding that it names, or NULL if the job has none.
const struct finding *find_fix(const struct job_diagnosis *diagnosis, const char *name);
// The scalings are those that the facts were gathered with.
MUST_CHECK struct error *predict(struct job_diagnosis *diagnosis, const char *const *fixes,
                                 size_t fix_count, struct prediction *out);
