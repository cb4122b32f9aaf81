// Writes .wpl files: batch by batch while a trace is being read, or from a finished trace.
#pragma once
#include "trace/trace.h"

struct wpl_writer;

// Becomes the trace's sink. Batches may then arrive from several threads, while others add names
// and processes; what a batch refers to must be added before it. The descriptor stays the caller's.
MUST_CHECK struct error *wpl_writer_create(int descriptor, struct trace *trace,
                                           struct wpl_writer **out);
// Writes the remaining names and all the metadata. No other thread may use the trace by now.
MUST_CHECK struct error *wpl_writer_finish(struct wpl_writer *writer);
void wpl_writer_destroy(struct wpl_writer *writer); // Accepts NULL. Leaves the trace alone.

// Writes the batches that the trace holds, on all cores.
MUST_CHECK struct error *wpl_write(int descriptor, struct trace *trace);
