// Reads captures out of a session's folder.
#pragma once
#include "read/session/folder.h"
#include "trace/trace.h"

// Both generations are odd. Time 0 is the start of the first capture. Unless `keep_ns` is 0, only
// that much of the end is read.
MUST_CHECK struct error *read_captures(const struct session_folder *folder,
                                       uint32_t first_generation, uint32_t last_generation,
                                       int64_t keep_ns, struct trace *trace);
