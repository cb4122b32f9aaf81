#include "trace/schema.h"

#include <assert.h>

static_assert(FIELD_COUNT < 64, "a field_set has a bit for each field, and FIELDS() one more");

#define SPAN FIELDS(START, DURATION, PROCESS)
#define ON_GPU (SPAN | FIELDS(CORRELATION, DEVICE, CONTEXT, STREAM) | FIELDS(GRAPH))
#define ON_THREAD (SPAN | FIELDS(NAME, THREAD))
#define LAUNCH_SHAPE                                                      \
    (FIELDS(GRID_X, GRID_Y, GRID_Z) | FIELDS(BLOCK_X, BLOCK_Y, BLOCK_Z) | \
     FIELDS(REGISTERS, STATIC_SHARED, DYNAMIC_SHARED))
#define NVTX (ON_THREAD | FIELDS(DOMAIN, CATEGORY, COLOR) | FIELDS(PAYLOAD_TYPE, VALUE))
#define CALL (ON_THREAD | FIELDS(CORRELATION, API, SYMBOL))

const struct event_schema event_schemas[EVENT_KIND_COUNT] = {
    [EVENT_KERNEL] = {"kernel", ON_GPU | LAUNCH_SHAPE | FIELDS(NAME, GRAPH_NODE)},
    [EVENT_MEMCPY] = {"memcpy",
                      ON_GPU | FIELDS(GRAPH_NODE, BYTES, COPY_KIND) |
                          FIELDS(SOURCE_MEMORY, TARGET_MEMORY, SOURCE_DEVICE, TARGET_DEVICE)},
    [EVENT_MEMSET] = {"memset", ON_GPU | FIELDS(GRAPH_NODE, BYTES, VALUE, TARGET_MEMORY)},
    [EVENT_GRAPH] = {"graph", ON_GPU},
    [EVENT_CUDA_CALL] = {"cuda_call", CALL | FIELDS(RESULT)},
    [EVENT_NVTX_PUSHPOP] = {"nvtx_pushpop", NVTX},
    [EVENT_NVTX_STARTEND] = {"nvtx_startend", NVTX | FIELDS(END_THREAD)},
    [EVENT_NVTX_MARK] = {"nvtx_mark", NVTX & ~FIELDS(DURATION)},
    [EVENT_OPEN_RANGE] = {"open_range", NVTX | FIELDS(ENDED_KIND)},
    [EVENT_OPEN_CALL] = {"open_call", CALL | FIELDS(ENDED_KIND)},
    [EVENT_UNFINISHED_GPU] = {"unfinished_gpu",
                              (ON_GPU & ~FIELDS(DURATION)) | FIELDS(NAME, ENDED_KIND)},
    [EVENT_OS_CALL] = {"os_call", ON_THREAD | FIELDS(RESULT)},
    [EVENT_OPERATOR] = {"operator", ON_THREAD},
};
