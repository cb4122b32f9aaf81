#pragma once
#include "trace/trace.h"

void require(bool condition); // Aborts, which the fuzzer reports.
// Checks what every reader promises of a trace, and returns a sum that stands for its events.
uint64_t check_trace(const struct trace *trace);
void begin_trace(struct trace *trace); // Selects everything.

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
