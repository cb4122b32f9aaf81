// How large a session may grow by default. A pod can be evicted for filling a volume, or killed
// for filling a tmpfs.
#pragma once
#include <stdbool.h>
#include <stdint.h>

struct size_cap {
    int64_t bytes;
    bool is_free_space; // It is low because little space is free.
};

struct size_cap default_size_cap(int folder);
