// Reads Chrome trace JSON, which PyTorch's profiler writes: an object with "traceEvents", or a bare
// list of events.
#pragma once
#include "read/source.h"
#include "trace/trace.h"

// `piece_size` is how much text a worker takes at a time. The result does not depend on it.
MUST_CHECK struct error *chrome_read(const struct source *source, size_t piece_size,
                                     struct trace *trace);
