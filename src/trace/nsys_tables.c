#include "trace/nsys_tables.h"

// clang-format off
#define SPAN {"start", NSYS_NUMBER, FIELD_START}, {"end", NSYS_END, FIELD_DURATION}
#define ON_GPU                                             \
    {"deviceId", NSYS_NUMBER, FIELD_DEVICE},               \
    {"contextId", NSYS_NUMBER, FIELD_CONTEXT},             \
    {"greenContextId", NSYS_NULL},                         \
    {"streamId", NSYS_NUMBER, FIELD_STREAM},               \
    {"correlationId", NSYS_NUMBER, FIELD_CORRELATION},     \
    {"globalPid", NSYS_GLOBAL_PID, FIELD_PROCESS}
#define IN_GRAPH                                           \
    {"graphNodeId", NSYS_NUMBER_OR_NULL, FIELD_GRAPH_NODE}, \
    {"graphId", NSYS_NUMBER_OR_NULL, FIELD_GRAPH}
#define THREAD {"globalTid", NSYS_GLOBAL_TID, FIELD_THREAD}
#define WIDE_THREAD {"warplineTid", NSYS_WIDE_TID, FIELD_THREAD}
#define NAME {"nameId", NSYS_STRING, FIELD_NAME}
#define CALL                                               \
    {"eventClass", NSYS_API_CLASS, FIELD_API},             \
    THREAD,                                                \
    {"correlationId", NSYS_NUMBER, FIELD_CORRELATION},     \
    NAME
#define PAYLOADS \
    {"uint64Value", NSYS_PAYLOAD, FIELD_VALUE, PAYLOAD_UINT64}, \
    {"int64Value", NSYS_PAYLOAD, FIELD_VALUE, PAYLOAD_INT64}, \
    {"doubleValue", NSYS_PAYLOAD, FIELD_VALUE, PAYLOAD_DOUBLE}, \
    {"uint32Value", NSYS_PAYLOAD, FIELD_VALUE, PAYLOAD_UINT32}, \
    {"int32Value", NSYS_PAYLOAD, FIELD_VALUE, PAYLOAD_INT32}, \
    {"floatValue", NSYS_PAYLOAD, FIELD_VALUE, PAYLOAD_FLOAT}
// clang-format on

static const struct nsys_column kernel_columns[] = {
    SPAN,
    ON_GPU,
    {"demangledName", NSYS_DEMANGLED_NAME, FIELD_NAME},
    {"shortName", NSYS_SHORT_NAME, FIELD_NAME},
    {"mangledName", NSYS_MANGLED_NAME, FIELD_NAME},
    {"launchType", NSYS_NULL},
    {"cacheConfig", NSYS_NULL},
    {"registersPerThread", NSYS_NUMBER, FIELD_REGISTERS},
    {"gridX", NSYS_NUMBER, FIELD_GRID_X},
    {"gridY", NSYS_NUMBER, FIELD_GRID_Y},
    {"gridZ", NSYS_NUMBER, FIELD_GRID_Z},
    {"blockX", NSYS_NUMBER, FIELD_BLOCK_X},
    {"blockY", NSYS_NUMBER, FIELD_BLOCK_Y},
    {"blockZ", NSYS_NUMBER, FIELD_BLOCK_Z},
    {"staticSharedMemory", NSYS_NUMBER, FIELD_STATIC_SHARED},
    {"dynamicSharedMemory", NSYS_NUMBER, FIELD_DYNAMIC_SHARED},
    {"localMemoryPerThread", NSYS_ZERO},
    {"localMemoryTotal", NSYS_ZERO},
    {"gridId", NSYS_ZERO},
    {"sharedMemoryExecuted", NSYS_NULL},
    IN_GRAPH,
    {"warplineCollective", NSYS_STRING, FIELD_COLLECTIVE},
    {"warplineBytes", NSYS_NUMBER_OR_NULL, FIELD_BYTES},
    {"warplineGroupSize", NSYS_NUMBER_OR_NULL, FIELD_GROUP_SIZE},
    {0},
};

static const struct nsys_column memcpy_columns[] = {
    SPAN,
    ON_GPU,
    {"bytes", NSYS_NUMBER, FIELD_BYTES},
    {"copyKind", NSYS_NUMBER, FIELD_COPY_KIND},
    {"srcKind", NSYS_MEMORY_KIND, FIELD_SOURCE_MEMORY},
    {"dstKind", NSYS_MEMORY_KIND, FIELD_TARGET_MEMORY},
    {"srcDeviceId", NSYS_NUMBER, FIELD_SOURCE_DEVICE},
    {"dstDeviceId", NSYS_NUMBER, FIELD_TARGET_DEVICE},
    IN_GRAPH,
    {0},
};

static const struct nsys_column memset_columns[] = {
    SPAN,
    ON_GPU,
    {"value", NSYS_NUMBER, FIELD_VALUE},
    {"bytes", NSYS_NUMBER, FIELD_BYTES},
    {"memKind", NSYS_MEMORY_KIND, FIELD_TARGET_MEMORY},
    IN_GRAPH,
    {0},
};

static const struct nsys_column graph_columns[] = {
    SPAN, ON_GPU, {"graphId", NSYS_NUMBER, FIELD_GRAPH}, {"graphExecId", NSYS_ZERO}, {0},
};

static const struct nsys_column call_columns[] = {
    SPAN,
    CALL,
    {"returnValue", NSYS_NUMBER, FIELD_RESULT},
    {"callchainId", NSYS_NULL},
    WIDE_THREAD,
    {"warplineSymbol", NSYS_STRING, FIELD_SYMBOL},
    {0},
};

static const struct nsys_column os_columns[] = {
    SPAN,
    {"eventClass", NSYS_OS_CLASS},
    THREAD,
    NAME,
    {"returnValue", NSYS_NUMBER, FIELD_RESULT},
    {"nestingLevel", NSYS_ZERO},
    {"callchainId", NSYS_NULL},
    WIDE_THREAD,
    {0},
};

static const struct nsys_column nvtx_columns[] = {
    SPAN,
    {"eventType", NSYS_NVTX_TYPE},
    {"rangeId", NSYS_NULL},
    {"category", NSYS_NUMBER_OR_NULL, FIELD_CATEGORY},
    {"color", NSYS_NUMBER_OR_NULL, FIELD_COLOR},
    {"text", NSYS_NVTX_TEXT, FIELD_NAME},
    THREAD,
    {"endGlobalTid", NSYS_END_TID, FIELD_END_THREAD},
    {"textId", NSYS_NVTX_TEXT_ID, FIELD_NAME},
    {"domainId", NSYS_NVTX_DOMAIN, FIELD_DOMAIN},
    PAYLOADS,
    {"jsonTextId", NSYS_NULL},
    {"jsonText", NSYS_NULL},
    WIDE_THREAD,
    {0},
};

static const struct nsys_column operator_columns[] = {SPAN, THREAD, NAME, WIDE_THREAD, {0}};

static const struct nsys_column open_call_columns[] = {
    SPAN,
    CALL,
    {"symbolId", NSYS_STRING, FIELD_SYMBOL},
    {"endedKind", NSYS_NUMBER, FIELD_ENDED_KIND},
    WIDE_THREAD,
    {0},
};

static const struct nsys_column unfinished_columns[] = {
    {"start", NSYS_NUMBER, FIELD_START},          ON_GPU, NAME,
    {"endedKind", NSYS_NUMBER, FIELD_ENDED_KIND}, {0},
};

static const struct nsys_column counter_columns[] = {
    {"start", NSYS_NUMBER, FIELD_START},
    {"globalPid", NSYS_GLOBAL_PID, FIELD_PROCESS},
    {"deviceId", NSYS_NUMBER, FIELD_DEVICE},
    NAME,
    PAYLOADS,
    {"untypedValue", NSYS_PAYLOAD, FIELD_VALUE, PAYLOAD_NONE},
    {0},
};

static const struct nsys_column cpu_sample_columns[] = {
    {"start", NSYS_NUMBER, FIELD_START},
    THREAD,
    NAME,
    {"moduleId", NSYS_STRING, FIELD_DOMAIN},
    {"stackId", NSYS_STRING, FIELD_SYMBOL},
    {"cpuTime", NSYS_NUMBER, FIELD_VALUE},
    WIDE_THREAD,
    {0},
};

const struct nsys_table nsys_tables[NSYS_TABLE_COUNT] = {
    {"CUPTI_ACTIVITY_KIND_KERNEL", KIND(KERNEL), kernel_columns},
    {"CUPTI_ACTIVITY_KIND_MEMCPY", KIND(MEMCPY), memcpy_columns},
    {"CUPTI_ACTIVITY_KIND_MEMSET", KIND(MEMSET), memset_columns},
    {"CUPTI_ACTIVITY_KIND_GRAPH_TRACE", KIND(GRAPH), graph_columns},
    {"CUPTI_ACTIVITY_KIND_RUNTIME", KIND(CUDA_CALL), call_columns},
    {"OSRT_API", KIND(OS_CALL), os_columns},
    {"NVTX_EVENTS", RANGE_KINDS | KIND(NVTX_MARK) | KIND(OPEN_RANGE), nvtx_columns},
    {"WARPLINE_OPERATORS", KIND(OPERATOR), operator_columns},
    {"WARPLINE_OPEN_CALLS", KIND(OPEN_CALL), open_call_columns},
    {"WARPLINE_UNFINISHED_GPU", KIND(UNFINISHED_GPU), unfinished_columns},
    {"WARPLINE_COUNTERS", KIND(COUNTER), counter_columns},
    {"WARPLINE_CPU_SAMPLES", KIND(CPU_SAMPLE), cpu_sample_columns},
};
