// Runs all the checks side by side, and sums them up.
#pragma once
#include "base/arena.h"
#include "base/array.h"
#include "doctor/check.h"

struct check_line {
    const char *check;
    enum check_status status;
    const char *detail;
    const char *fix;
};

// The last line is the summary, whose fix is a command line that works here.
struct diagnosis {
    ARRAY(struct check_line) lines;
    struct arena arena;
};

// Returns soon after the deadline, whatever hangs.
MUST_CHECK struct error *diagnose(struct deadline deadline, struct diagnosis *diagnosis);
void diagnosis_deinit(struct diagnosis *diagnosis);
const char *check_status_word(enum check_status status);
