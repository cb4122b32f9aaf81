// --nvtx-capture: follows the job's ranges, recording or not, to open and close the capture.
#pragma once
#include "agent/nvtx/ranges.h"

void watch_push(const struct label *label); // Before it is recorded.
void watch_pop(nvtx_handle domain);         // After it is recorded.
// Returns bits to add to the range's id, by which watch_end() knows it.
uint64_t watch_start(const struct label *label);
void watch_end(uint64_t id);

#define WATCHED_RANGE_BIT (UINT64_C(1) << 63)
