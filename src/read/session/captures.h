// Reads captures out of a session's folder.
#pragma once
#include "read/session/folder.h"
#include "trace/trace.h"

// Both generations are odd. Time 0 is the start of the first capture.
MUST_CHECK struct error *read_captures(const struct session_folder *folder,
                                       uint32_t first_generation, uint32_t last_generation,
                                       struct trace *trace);
