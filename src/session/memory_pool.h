// A memory limit that several processes share out, so that together they stay below it. For a pod's
// collector, reaching it would restart the container, and take the pod out of its Service. A share
// lasts until the process that took it ends.
#pragma once
#include "spool/session_state.h"

// A zeroed one is no pool.
struct memory_pool {
    size_t bytes;
    char lock_file[SESSION_PATH_SIZE];
};

// These two return the share's size in bytes.
// For packing, an export or a summary, one at a time: waits its turn, and takes all that is free.
size_t take_large_share(const struct memory_pool *pool);
// For packing while a capture is on. Returns 0 if none is free.
size_t take_small_share(const struct memory_pool *pool);

// For a process that does one heavy job: it may allocate `bytes` more (0 for any), may use its hard
// limit of CPU time, and is the OOM killer's first choice.
void limit_own_process(size_t bytes);
size_t own_memory_allowance(void); // What that was given.
