#include "trace/schema.h"

#include "base/error.h"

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
    [EVENT_KERNEL] = {"kernel", ON_GPU | LAUNCH_SHAPE | FIELDS(NAME, GRAPH_NODE) |
                                    FIELDS(COLLECTIVE, BYTES, GROUP_SIZE)},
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

const char *const field_names[FIELD_COUNT] = {
    [FIELD_START] = "start",
    [FIELD_DURATION] = "duration",
    [FIELD_NAME] = "name",
    [FIELD_PROCESS] = "process",
    [FIELD_THREAD] = "thread",
    [FIELD_CORRELATION] = "correlation",
    [FIELD_DEVICE] = "device",
    [FIELD_CONTEXT] = "context",
    [FIELD_STREAM] = "stream",
    [FIELD_GRAPH] = "graph",
    [FIELD_GRAPH_NODE] = "graph_node",
    [FIELD_GRID_X] = "grid_x",
    [FIELD_GRID_Y] = "grid_y",
    [FIELD_GRID_Z] = "grid_z",
    [FIELD_BLOCK_X] = "block_x",
    [FIELD_BLOCK_Y] = "block_y",
    [FIELD_BLOCK_Z] = "block_z",
    [FIELD_REGISTERS] = "registers",
    [FIELD_STATIC_SHARED] = "static_shared",
    [FIELD_DYNAMIC_SHARED] = "dynamic_shared",
    [FIELD_BYTES] = "bytes",
    [FIELD_COPY_KIND] = "copy_kind",
    [FIELD_SOURCE_MEMORY] = "source_memory",
    [FIELD_TARGET_MEMORY] = "target_memory",
    [FIELD_SOURCE_DEVICE] = "source_device",
    [FIELD_TARGET_DEVICE] = "target_device",
    [FIELD_VALUE] = "value",
    [FIELD_RESULT] = "result",
    [FIELD_API] = "api",
    [FIELD_SYMBOL] = "symbol",
    [FIELD_DOMAIN] = "domain",
    [FIELD_CATEGORY] = "category",
    [FIELD_COLOR] = "color",
    [FIELD_PAYLOAD_TYPE] = "payload_type",
    [FIELD_END_THREAD] = "end_thread",
    [FIELD_ENDED_KIND] = "ended_kind",
    [FIELD_COLLECTIVE] = "collective",
    [FIELD_GROUP_SIZE] = "group_size",
};

const char *copy_kind_label(int64_t kind)
{
    static const char *const labels[] = {
        "Unknown",
        "Host-to-Device",
        "Device-to-Host",
        "Host-to-Array",
        "Array-to-Host",
        "Array-to-Array",
        "Array-to-Device",
        "Device-to-Array",
        "Device-to-Device",
        "Host-to-Host",
        "Peer-to-Peer",
        "Unified Host-to-Device",
        "Unified Device-to-Host",
        "Unified Device-to-Device",
    };
    return labels[(uint64_t)kind < COUNT_OF(labels) ? kind : COPY_UNKNOWN];
}

const char *memory_kind_label(int64_t kind)
{
    static const char *const labels[] = {
        "Unknown", "Pageable", "Pinned",        "Device",
        "Array",   "Managed",  "Device Static", "Managed Static",
    };
    return labels[(uint64_t)kind < COUNT_OF(labels) ? kind : MEMORY_UNKNOWN];
}
