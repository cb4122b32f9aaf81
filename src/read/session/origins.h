// The notes that say where work comes from: Python's frames and stacks, and the nodes of graphs.
// A zeroed one is ready.
#pragma once
#include "read/session/events.h"

struct session_origins {
    struct map frame_by_id; // To an index in `frames`.
    ARRAY(struct frame) frames;
    ARRAY(struct graph_node {
        uint32_t process;
        struct graph_node_body body;
        name_id symbol;
        name_id operator_name;
        uint32_t operator_call;
        enum event_kind kind;
        struct details details;
    })
    nodes;
    // Keys are a thread_key() of the process and the capture, or of the process and the graph.
    struct map graph_by_capture;
    struct map capture_by_graph;
};

void session_origins_deinit(struct session_origins *origins);
// Passes over records of other types.
MUST_CHECK struct error *origins_take(struct session_origins *origins, struct reading *reading,
                                      const struct record_cursor *cursor,
                                      const struct record *record);
MUST_CHECK struct error *origins_add_graphs(const struct session_origins *origins,
                                            struct reading *reading);
