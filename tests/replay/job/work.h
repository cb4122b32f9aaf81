// A piece of GPU work, and the activity record that CUPTI makes of it.
#pragma once
#include "../cupti/abi.h"

enum {
    GPU_CONTEXT = 1,
    DEFAULT_STREAM = 7
};

struct work {
    uint32_t kind;    // KIND_KERNEL, KIND_MEMCPY or KIND_MEMSET.
    const char *name; // Of a kernel. It is borrowed for the life of the process.
    uint32_t grid[3], block[3];
    uint32_t dynamic_shared;
    uint8_t copy_kind;   // COPY_PEER is from device 0 to 1.
    uint8_t host_memory; // Of a copy to or from the host. 0 is pageable.
    uint64_t bytes;
    uint64_t copies; // In a batch.
};

// When and where it ran. The times are on CUPTI's clock.
struct placement {
    uint64_t start, end;
    uint32_t device, stream, correlation;
    uint64_t graph_node; // The executable graph's id is its upper half.
};

// Returns the record's size in CUPTI `major`.
size_t work_describe(union record *record, const struct work *work, struct placement at, int major);
