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
#define FIGURES(count) ((FIELD_BIT(count) - 1) << FIELD_FIGURE_1)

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
    [EVENT_COUNTER] = {"counter",
                       FIELDS(START, PROCESS, NAME, DEVICE) | FIELDS(PAYLOAD_TYPE, VALUE)},
    [EVENT_CPU_SAMPLE] = {"cpu_sample",
                          (ON_THREAD & ~FIELDS(DURATION)) | FIELDS(DOMAIN, SYMBOL, VALUE)},
    [EVENT_SUMMARY_TALLY] = {"summary_tally", FIELDS(PROCESS, NAME, ENDED_KIND, VALUE) |
                                                  FIELDS(SYMBOL) | FIGURES(7)},
    [EVENT_SUMMARY_DEVICE] = {"summary_device", SPAN | FIELDS(DEVICE) | FIGURES(4)},
    [EVENT_SUMMARY_STEP] = {"summary_step", ON_THREAD | FIGURES(2)},
    [EVENT_SUMMARY_COLLECTIVE] = {"summary_collective",
                                  SPAN | FIELDS(COLLECTIVE, BYTES, GROUP_SIZE)},
    [EVENT_SUMMARY_FINDING] = {"summary_finding", SPAN | FIELDS(DEVICE, NAME, SYMBOL) | FIGURES(3)},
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
    [FIELD_FIGURE_1] = "figure_1",
    [FIELD_FIGURE_2] = "figure_2",
    [FIELD_FIGURE_3] = "figure_3",
    [FIELD_FIGURE_4] = "figure_4",
    [FIELD_FIGURE_5] = "figure_5",
    [FIELD_FIGURE_6] = "figure_6",
    [FIELD_FIGURE_7] = "figure_7",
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

double payload_value(int64_t type, int64_t bits)
{
    union {
        int64_t bits;
        double wide;
        float narrow;
    } payload = {bits};
    switch (type) {
    case PAYLOAD_UINT64:
        return (double)(uint64_t)bits;
    case PAYLOAD_DOUBLE:
        return payload.wide;
    case PAYLOAD_UINT32:
        return (uint32_t)bits;
    case PAYLOAD_INT32:
        return (int32_t)bits;
    case PAYLOAD_FLOAT:
        return payload.narrow;
    default:
        return (double)bits;
    }
}
