// The CUDA calls that are traced: those that launch, copy, allocate, wait or set up. The rest are
// nine in ten, and tracing them would double the overhead.
#pragma once
#include "nvidia/cupti_abi.h"

#include <stdbool.h>

enum {
    CALL_IDS = 2048
};

enum call_purpose {
    CALL_OTHER,
    CALL_GIVES_WORK, // To the GPU: a kernel, a copy, a memset or a graph.
    CALL_WAITS,
    // The rest concern graphs.
    CALL_BEGINS_CAPTURE, // Of a stream.
    CALL_ENDS_CAPTURE,
    CALL_INSTANTIATES,
    CALL_UPDATES_GRAPH,
};

struct chosen_call {
    const char *name; // CUPTI's own, which lasts. NULL if the call is not chosen.
    uint8_t flags;    // enum call_flag
    uint8_t purpose;
};

extern struct chosen_call chosen_calls[2][CALL_IDS];

// Builds the table, once CUPTI is loaded.
void calls_choose(void);

static inline const struct chosen_call *find_chosen_call(uint32_t domain, uint32_t id)
{
    bool is_known = domain - DOMAIN_DRIVER <= 1 && id < CALL_IDS;
    return is_known && chosen_calls[domain - DOMAIN_DRIVER][id].name
               ? &chosen_calls[domain - DOMAIN_DRIVER][id]
               : NULL;
}
