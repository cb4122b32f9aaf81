// What got slower or faster between two traces, of any two formats.
#pragma once
#include "base/arena.h"
#include "statistics/distribution.h"
#include "trace/trace.h"

enum {
    OLD,
    NEW
};

struct change {
    const char *kind; // "overall", "kernel", "memory", "call" or "range".
    struct str name;
    struct statistics sides[2]; // The count is 0 where a trace lacks it.
    double totals[2];           // Both per step, where the diff is.
    double counts[2];
    bool is_gated; // A threshold applies to it.
};

struct setting_change {
    struct str what;
    struct str sides[2];
};

// It borrows texts from both traces.
struct diff {
    bool is_per_step;
    int64_t steps[2];             // Those compared, of all processes together.
    ARRAY(struct change) overall; // The median step, and GPU time.
    ARRAY(struct change) changes; // The largest first, whether up or down.
    ARRAY(struct change)
    origins; // GPU time by "kind", "operator" and "module", in that order too. No statistics.
    ARRAY(struct setting_change) settings;
    ARRAY(const char *) notes;
    struct arena arena;
};

void diff_select(struct selection *selection);
// Drops the traces' events outside their steady steps, if both have steps.
MUST_CHECK struct error *diff_traces(struct trace traces[2], const char *step_name,
                                     struct diff *out);
MUST_CHECK struct error *compare_origins(const struct trace traces[2],
                                         struct diff *diff); // A part of that.
void diff_deinit(struct diff *diff);

double change_percent(const struct change *change); // NAN where the old trace lacks it.
bool change_exceeds(const struct change *change, double percent);
