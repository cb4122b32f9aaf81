// Where each node of a graph came from. Servers capture their graphs at start-up, long before
// anyone records, so this is kept in the notes, whether a capture is on or not. Any thread may
// call.
//
// That needs CUPTI's callbacks during each stream capture. PyTorch announces its own beforehand.
// In any other job the agent has to watch for them, and so to hold the subscription throughout.
#pragma once
#include <stdbool.h>
#include <stdint.h>

// From now on, the job calls graph_origins_announce() around all that it does with graphs.
void graph_origins_expect_announcements(void);
// `change` is 1 before, and -1 after. Returns once CUPTI has been switched.
void graph_origins_announce(int change);
bool graph_origins_need_watching(void);
// Whether a stream capture is open or announced, and its origins are to be kept.
bool graph_origins_are_wanted(void);

// The rest is for CUPTI's callbacks.
void graph_origins_begin_capture(void);
void graph_origins_end_capture(void *graph); // NULL if it has failed.
bool graph_origins_have_open_capture(void);
// Whether this thread's launches are taken to go into a captured stream, where CUPTI does not say.
bool graph_origins_is_capturing_thread(void);
void graph_origins_forget_open_captures(void);
// `symbol` is the kernel, or NULL for a copy, a memset or another graph.
void graph_origins_add(const char *call, const char *symbol);
// The executable graph now runs the nodes of `graph`.
void graph_origins_bind(void *graph_exec, void *graph);
