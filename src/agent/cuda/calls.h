// CUDA API calls, timed by the agent in CUPTI's callbacks. Only calls that launch, copy, allocate
// or wait are chosen: the rest are nine in ten, and tracing them would double the overhead.
#pragma once
#include "nvidia/cupti_abi.h"

#include <stdbool.h>

cupti_call_handler on_cuda_call;

// Builds the table of chosen calls, once CUPTI is loaded.
void calls_choose(void);
// Both return CUPTI's result.
int calls_enable_chosen(void *subscriber);
int calls_enable_profiler_api(void *subscriber);
// Calls are recorded only while GPU work is, so that each launch has its kernel. 0 stops it.
void calls_record_in(uint32_t generation);
// The name and enum call_flag bits of a chosen call; NULL for any other.
const char *calls_describe(uint32_t domain, uint32_t id, uint32_t *flags);
