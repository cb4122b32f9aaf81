// What a change to the job would take off its peak. Each remedy gives the recorded tensors other
// sizes or lifetimes, and the peak is found again, since it may then lie elsewhere.
#pragma once
#include "analyze/memory/history.h"

struct remedy {
    const char *key;
    const char *advice;
    int64_t saving;
};
typedef ARRAY(struct remedy) remedy_list;

// Those that are worth telling, largest first. A failed request counts as if it had been granted.
// The texts lie in `arena`.
MUST_CHECK struct error *find_remedies(const struct trace *trace,
                                       const struct memory_history *history, struct arena *arena,
                                       remedy_list *out);
