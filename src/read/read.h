// Reads traces of any format, recognised by content. Errors name the path.
// `trace` is freshly initialised, with its selection, and perhaps a sink.
#pragma once
#include "trace/trace.h"

// `path` is a trace, or a folder of them. For a missing x.nsys-rep or x, it reads x.wpl.
MUST_CHECK struct error *read_trace(const char *path, struct trace *trace);
// Reads several as one job, on the clock of the one that began first.
MUST_CHECK struct error *read_traces(const char *const *paths, size_t count, struct trace *trace);
