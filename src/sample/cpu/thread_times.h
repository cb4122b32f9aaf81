// Where the kernel gives no stacks: each thread's processor time and state, from /proc.
#pragma once
#include "sample/sampler.h"

// Returns how long it may wait.
int64_t thread_times_poll(const struct sampler_host *host, bool is_last);
void thread_times_clear(void);
