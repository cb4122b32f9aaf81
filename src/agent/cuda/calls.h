// CUDA API calls, timed by the agent in CUPTI's callbacks. Any thread may call.
#pragma once
#include "agent/cuda/call_table.h"

cupti_call_handler on_cuda_call;

// False while there is no subscription, or under --cupti-takeover if another tool has it.
bool calls_have_callbacks(void);
void calls_set_have_callbacks(bool has_them);

// Calls are recorded only while GPU work is, so that each launch has its kernel. 0 stops it.
void calls_record_in(uint32_t generation);
// The name and enum call_flag bits of a chosen call; NULL for any other.
const char *calls_describe(uint32_t domain, uint32_t id, uint32_t *flags);

// False if the call is known not to be one that waits.
bool calls_may_have_waited(uint32_t correlation);
