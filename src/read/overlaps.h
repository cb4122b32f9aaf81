// Finds the traces of a job that are earlier views of others: a snapshot beside a later one or the
// final trace, and a copy that was cut off beside the whole. What both hold must count once.
#pragma once
#include "read/repeats.h"

struct overlap {
    size_t with; // The place of the later or the whole trace, or NO_REPEAT.
    // What ended before this is the trace's own. INT64_MIN if nothing is.
    int64_t until;
};

// `traces` may hold NULLs. Sets one of `out` for each.
MUST_CHECK struct error *find_overlaps(const struct trace *const *traces, size_t count,
                                       struct overlap *out);
// Keeps what ended before `until`. The trace has every column, and is no summary.
MUST_CHECK struct error *cut_trace(struct trace *trace, int64_t until);
