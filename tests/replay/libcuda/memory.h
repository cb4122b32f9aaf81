// The GPU's memory, which is the host's: pages that nothing has written cost nothing and hold
// zeros. Copies and memsets do happen, at once, and take their time on the stream besides.
#pragma once
#include "device.h"

enum memory_space {
    SPACE_PAGEABLE,
    SPACE_PINNED,
    SPACE_DEVICE
};

// These make the call `api`, and return its result.
int memory_allocate(struct api api, enum memory_space space, void **address, size_t bytes);
int memory_free(struct api api, void *address);
// `waits` for the stream after it. So does any copy to pageable memory.
int memory_copy(struct api api, void *stream, void *to, const void *from, size_t bytes, bool waits);
int memory_set(struct api api, void *stream, void *to, int value, size_t bytes);

enum memory_space memory_space_of(const void *address);
size_t memory_free_bytes(void);

// For virtual memory: addresses, and the GPU's bytes behind them, are taken apart.
void *memory_reserve_addresses(size_t bytes);
bool memory_take(size_t bytes);
void memory_give_back(size_t bytes);
