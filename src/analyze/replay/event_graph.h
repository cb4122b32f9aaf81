// The dependency graph of a whole job with its events still attached, which names and times each
// piece of a critical path. Every capture's steps are joined by their collectives.
#pragma once
#include "analyze/replay/replay.h"

#define EVENT_GRAPH_KINDS (DEPENDENCY_KINDS | ORIGIN_KINDS | CHECK_KINDS | KIND(PYTHON_CALL))

struct event_graph {
    const struct trace *trace;
    struct graph graph;
    bool is_cut; // It ends before the trace does.
    struct arena arena;
    sentence_list assumptions;
};

void event_graph_select(struct selection *selection);
// Takes whole steps from the first on, up to about `most_operations` of GPU work. `all` has
// EVENT_GRAPH_KINDS, and must outlive the graph.
MUST_CHECK struct error *event_graph_init(struct event_graph *job, struct analysed_trace *all,
                                          size_t most_operations);
void event_graph_deinit(struct event_graph *job); // Accepts a zeroed one.

// Appends what a graph assumes of the collectives that it could not join, of lost work, and of the
// profiler.
struct doubts {
    size_t assumed; // As in struct matching.
    size_t unjoined;
    int64_t lost;
};
MUST_CHECK struct error *list_assumptions(const struct trace *trace, const struct graph *graph,
                                          struct doubts doubts, struct arena *arena,
                                          sentence_list *out);
