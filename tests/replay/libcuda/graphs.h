// Stream captures, and the graphs that they give. A graph is its steps in the order of the calls,
// each on the lane of the stream that it was captured from. Graphs are never freed.
#pragma once
#include "device.h"

struct graph_exec;

// These make the call `api`, and return its result.
int graph_begin_capture(struct api api, void *handle);
int graph_end_capture(struct api api, void *handle, struct graph **graph);
int graph_instantiate(struct api api, struct graph_exec **exec, struct graph *graph);
int graph_update(struct api api, struct graph_exec *exec, struct graph *graph);
int graph_launch(struct api api, const struct graph_exec *exec, void *handle);

uint64_t graph_capture_id(const struct graph *graph);
size_t graph_node_count(const struct graph *graph);

// The caller holds the device's lock.
bool graph_is_open(const struct graph *graph);
void graph_add_task(struct graph *graph, const struct stream *stream, const struct task *task);
// Returns the step that a wait may name.
size_t graph_add_mark(struct graph *graph, const struct stream *stream);
void graph_add_wait(struct graph *graph, const struct stream *stream, size_t mark);
