// When a job last made progress: when its last GPU work ended or, if no GPU has worked, when it
// last began or ended a range or an operator. OS calls, samples and garbage collections are no
// progress, since a job that hangs goes on with those.
#pragma once
#include "read/session/folder.h"

// Zero it for each capture. It spares a later search the chunks that an earlier one has read.
struct progress {
    int64_t ns; // 0 before any. Good to some 70 ms, and never late.
    bool is_gpus;
    int64_t searched_ns;
};

void find_progress(const struct session_folder *folder, uint32_t generation,
                   struct progress *progress);
