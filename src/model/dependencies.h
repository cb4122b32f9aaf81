// What waited for what, as a graph. Its nodes are instants: the start and end of each call that
// matters and of each piece of GPU work. An instant comes when the last of its edges allows, and
// with nothing changed that is when it was measured. No edge holds the length of a wait.
#pragma once
#include "model/analysed.h"
#include "model/nesting.h"
#include "model/steps.h"

#define DEPENDENCY_KINDS (LAUNCH_KINDS | SYNC_KINDS | RANGE_KINDS | KIND(OPERATOR))
#define NO_INSTANT UINT32_MAX

// Stored in summaries: add at the end.
enum edge_type {
    EDGE_HOST,        // From one call of a thread to the next, across autograd's hand-over too.
    EDGE_CALL,        // A call's own cost.
    EDGE_RUN,         // GPU work runs.
    EDGE_LAUNCH,      // From a call to its work.
    EDGE_STREAM,      // From work to the next on its stream.
    EDGE_EVENT,       // From work to what waits for it on another stream.
    EDGE_SYNC,        // From work to the end of a call that waits for it.
    EDGE_ARRIVAL,     // From one rank's start of a collective to the moment when all have come.
    EDGE_COLLECTIVE,  // From that moment to one rank's end.
    EDGE_JOIN,        // To the latest of several instants.
    EDGE_UNEXPLAINED, // A delay that nothing in the trace accounts for.
    EDGE_TYPE_COUNT
};

struct edge {
    uint32_t from;
    uint32_t to;
    int64_t lag;
    // The part of the lag that a change can scale: host time that begins at `from`, or run time.
    int64_t scalable;
    const struct item *item;   // The work that runs, or the call at its end. May be NULL.
    uint32_t account;          // What the time is spent on, once that is worked out.
    uint32_t chain : 26;       // Of host time; else the part's first.
    uint32_t type : 5;         // enum edge_type
    uint32_t is_at_border : 1; // Host time that begins or ends with a step.
};

// The calls of a thread, or of several threads that take turns.
struct chain {
    size_t part;
    int64_t thread; // The first of them.
};

struct step_instants {
    uint32_t host_start;
    uint32_t host_end;
    uint32_t gpu_ready; // These two may be NO_INSTANT.
    uint32_t gpu_end;
    bool is_whole_span;   // It is no step, but a stretch of time.
    bool follows_backlog; // As in struct step_times.
    bool is_joined;       // The time since the step before counts with it.
    size_t place;         // Among the capture's steps.
};

// One stretch of one capture, as a share of a graph.
struct graph_part {
    const struct model *model;
    uint32_t main_chain;
    ARRAY(struct step_instants) steps;

    struct interval window;
};

// What had to be guessed.
struct guesses {
    int64_t waits;        // Calls that were taken to wait for the work that ended just before them.
    int64_t step_waits;   // Steps that were taken to wait for their work, without any call.
    int64_t stream_waits; // The same, for work on other streams.
    int64_t hand_overs;   // Threads that were taken to work in turn with the main one.
    int64_t followers;    // Threads that were taken to be woken by the main one.
    int64_t unlaunched;   // Work whose call is not in the trace.
    int64_t unexplained;  // Nanoseconds of EDGE_UNEXPLAINED.
    int64_t cut_edges;    // Those that closed a circle.
};

// A zeroed graph is empty.
struct graph {
    ARRAY(int64_t) measured; // For each instant, on its own capture's clock.
    ARRAY(struct edge) edges;
    ARRAY(struct chain) chains;
    ARRAY(struct graph_part) parts;
    struct guesses guesses;
};

void dependencies_select(struct selection *selection);
void graph_deinit(struct graph *graph);
// Adds the steps from `first` to `end`, or without any the time in `span`. The capture must have
// its steps, and outlive the graph.
MUST_CHECK struct error *graph_add_part(struct graph *graph, const struct analysed *capture,
                                        size_t first, size_t end, struct interval span);

// Makes these runs, which are places among the edges, one collective: it moves data only once all
// have begun. Only durations are compared, so the captures' clocks need not agree.
MUST_CHECK struct error *graph_join_collective(struct graph *graph, const uint32_t *runs,
                                               size_t count);

// The threads whose ranges and operators tell what the host did during an edge.
struct thread_pair threads_of_edge(const struct graph *graph, const struct edge *edge);

// Comes last. Orders the edges so that each comes after all those into its `from`.
MUST_CHECK struct error *graph_finish(struct graph *graph);

// For the files that build a graph.
MUST_CHECK struct error *add_instant(struct graph *graph, int64_t measured, uint32_t *out);
