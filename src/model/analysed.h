// An analysed capture: its model, and what is worked out from that. Each part is built once, when
// it is first needed. Reports, SQL, the timeline and findings all take this one object.
// One thread at a time may use a capture; different captures may be used side by side.
#pragma once
#include "model/checks.h"
#include "model/origins.h"
#include "model/phases.h"
#include "model/steps.h"

enum {
    NEEDS_CHECK = 1 << 0,
    NEEDS_ORIGINS = 1 << 1, // And phases.
    NEEDS_STEPS = 1 << 2,   // And the loop.
};

// The steps that a job is judged by.
struct loop {
    struct step_run steps; // With the warm-up. Empty if the steps hold too little of the work.
    size_t warm_up;
    struct interval time; // From the first step after that until the last one's work has ended.
    struct interval span; // From the first GPU work or step to the end of the last.
    int64_t main_thread;
};

struct analysed {
    struct model model;
    const char *step_pattern;
    bool has_model;
    unsigned built;
    struct check check;
    struct origins origins;
    struct phases phases;
    step_list steps;
    struct loop loop;
};

// All the captures of a trace.
struct analysed_trace {
    struct capture_index index;
    struct analysed *captures; // One for each of the index's.
    const char *step_pattern;  // May be NULL.
    bool is_shared; // Several users come in turn, so what one has built is kept for the next.
};

MUST_CHECK struct error *analysed_trace_init(struct analysed_trace *all, const struct trace *trace,
                                             kind_set kinds, enum kernel_naming naming,
                                             const char *step_pattern);
void analysed_trace_deinit(struct analysed_trace *all); // Accepts a zeroed one.
// Gives a capture with its model and the parts in `needs`.
MUST_CHECK struct error *analysed_get(struct analysed_trace *all, size_t place, unsigned needs,
                                      struct analysed **out);
// Frees what was built of it, unless the trace is shared.
void analysed_release(struct analysed_trace *all, size_t place);

typedef struct error *analysed_visitor(void *context, struct analysed *capture);
MUST_CHECK struct error *for_each_analysed(struct analysed_trace *all, unsigned needs,
                                           analysed_visitor *visit, void *context);

// A trace may go on before and after a capture, with others.
static inline struct interval recorded_span(const struct model *model)
{
    int64_t end = least(model->rows->capture.end, model->trace->end);
    return (struct interval){
        .start = least(most(model->rows->capture.start, model->trace->start), end), .end = end};
}
