// The part of CUPTI's binary interface that the stand-in speaks. It is declared apart from the
// agent's own declarations, so that a wrong offset on either side fails a test.
#pragma once
#include <assert.h>
#include <stddef.h>
#include <stdint.h>

enum {
    CUPTI_OK = 0,
    CUPTI_INVALID_PARAMETER = 1,
    CUPTI_INVALID_OPERATION = 7,
    CUPTI_MAX_LIMIT_REACHED = 12,
    CUPTI_NOT_COMPATIBLE = 14,
    CUPTI_NOT_INITIALIZED = 15,
    CUPTI_INVALID_KIND = 21,
    CUPTI_MULTIPLE_SUBSCRIBERS = 39,
};

enum {
    KIND_MEMCPY = 1,
    KIND_MEMSET = 2,
    KIND_SERIAL_KERNEL = 3,
    KIND_DRIVER = 4,
    KIND_RUNTIME = 5,
    KIND_DEVICE = 8,
    KIND_CONTEXT = 9,
    KIND_KERNEL = 10,
    KIND_OVERHEAD = 17,
    KIND_PEER_MEMCPY = 22,
    KIND_EVENT = 36,
    KIND_SYNC = 38,
    KIND_EXTERNAL_CORRELATION = 39,
    KIND_MEMORY = 49,
    KIND_GRAPH = 51,
    KIND_LIMIT = 64,
};

enum {
    DOMAIN_DRIVER = 1,
    DOMAIN_RUNTIME = 2,
    DOMAIN_LIMIT = 3, // Of those whose callbacks are calls.
    DOMAIN_RESOURCE = 3,
    NODE_CREATED = 13,
    CALL_ID_LIMIT = 1024
};
enum {
    SITE_ENTER = 0,
    SITE_EXIT = 1
};
enum {
    FLUSH_FORCED = 1,
    THREAD_ID_SYSTEM = 1
};
enum {
    COPY_TO_DEVICE = 1,
    COPY_TO_HOST = 2,
    COPY_ON_DEVICE = 8,
    COPY_PEER = 10
};
enum {
    MEMORY_PAGEABLE = 1,
    MEMORY_PINNED = 2,
    MEMORY_DEVICE = 3
};

struct callback_data {
    uint32_t site;
    const char *function_name;
    const void *function_params;
    void *return_value;
    const char *symbol_name;
    void *context;
    uint32_t context_uid;
    uint64_t *correlation_data;
    uint32_t correlation;
};

struct graph_data {
    void *graph, *original_graph, *node, *original_node;
    uint32_t node_type;
};

struct resource_data {
    void *context, *stream;
    const struct graph_data *descriptor;
};

struct kernel_record {
    uint32_t kind;
    uint8_t cache_config, shared_memory_config;
    uint16_t registers;
    uint8_t unused0[8];
    uint64_t start, end, completed;
    uint32_t device, context, stream;
    int32_t grid[3], block[3];
    int32_t static_shared, dynamic_shared;
    uint32_t local_per_thread, local_total, correlation;
    int64_t grid_id;
    const char *name;
    uint8_t unused1[32];
    uint64_t graph_node;
    uint32_t shared_limit, graph;
    uint8_t unused2[56];
};

struct memcpy_record {
    uint32_t kind;
    uint8_t copy_kind, source_kind, target_kind, flags;
    uint64_t bytes, start, end;
    uint32_t device, context, stream, correlation;
    uint8_t unused0[16];
    uint64_t graph_node;
    uint32_t graph;
    uint8_t unused1[12];
    uint64_t copy_count;
};

struct peer_memcpy_record {
    uint32_t kind;
    uint8_t copy_kind, source_kind, target_kind, flags;
    uint64_t bytes, start, end;
    uint32_t device, context, stream;
    uint32_t source_device, source_context, target_device, target_context, correlation;
    uint8_t unused[32];
};

struct memset_record {
    uint32_t kind, value;
    uint64_t bytes, start, end;
    uint32_t device, context, stream, correlation;
    uint16_t flags, memory_kind;
    uint8_t unused0[12];
    uint64_t graph_node;
    uint32_t graph;
    uint8_t unused1[12];
};

struct graph_record {
    uint32_t kind, correlation;
    uint64_t start, end;
    uint32_t device, graph, context, stream;
    uint8_t unused[16];
};

struct device_record {
    uint32_t kind, flags;
    uint64_t bandwidth_kb, memory_bytes;
    uint8_t unused0[20];
    uint32_t multiprocessors;
    uint8_t unused1[56];
    uint32_t major, minor, id, ecc;
    uint8_t uuid[16];
    const char *name;
    uint8_t visible;
    uint8_t unused2[39];
};

struct call_record {
    uint32_t kind, id;
    uint64_t start, end;
    uint32_t pid, thread, correlation, result;
};

// These are CUDA 13's sizes. CUDA 12's kernel and copy records lack the last eight bytes.
static_assert(sizeof(struct kernel_record) == 216, "Kernel10");
static_assert(sizeof(struct memcpy_record) == 96, "Memcpy6");
static_assert(sizeof(struct peer_memcpy_record) == 96, "MemcpyPtoP4");
static_assert(sizeof(struct memset_record) == 88, "Memset4");
static_assert(sizeof(struct graph_record) == 56, "GraphTrace2");
static_assert(sizeof(struct device_record) == 184, "Device5");
static_assert(sizeof(struct call_record) == 40, "API");

struct memory_record {
    uint32_t kind, operation, memory_kind, correlation;
    uint64_t address, bytes, timestamp, pc;
    uint32_t process, device, context, stream;
    uint8_t unused[64];
};

enum {
    SYNC_EVENT = 1,
    SYNC_STREAM_WAITS,
    SYNC_STREAM,
    SYNC_CONTEXT
};

struct sync_record {
    uint32_t kind, type;
    uint64_t start, end;
    uint32_t correlation, context, stream, event;
    uint64_t event_use, unused;
};

struct event_record {
    uint32_t kind, correlation, context, stream, event;
    uint8_t unused[28];
    uint64_t event_use;
};

struct external_record {
    uint32_t kind, external_kind;
    uint64_t external_id;
    uint32_t correlation, unused;
};

union record {
    uint32_t kind;
    struct kernel_record kernel;
    struct memcpy_record copy;
    struct peer_memcpy_record peer;
    struct memset_record fill;
    struct memory_record memory;
    struct graph_record graph;
    struct device_record device;
    struct call_record call;
    struct sync_record sync;
    struct event_record event;
    struct external_record external;
    uint8_t bytes[512];
};

// Where a record's start lies. Its end follows.
static inline size_t record_times_offset(uint32_t kind)
{
    return kind == KIND_GRAPH || kind == KIND_SYNC || kind == KIND_DRIVER || kind == KIND_RUNTIME
               ? 8
               : 16;
}

typedef void call_callback(void *user, uint32_t domain, uint32_t id, const void *data);
typedef void buffer_request(uint8_t **buffer, size_t *size, size_t *max_records);
typedef void buffer_complete(void *context, uint32_t stream, uint8_t *buffer, size_t size,
                             size_t used);
typedef uint64_t timestamp_callback(void);

#pragma GCC visibility push(default)
int cuptiGetVersion(uint32_t *out);
int cuptiGetResultString(int code, const char **text);
int cuptiFinalize(void);
int cuptiSubscribe(void **handle, call_callback *callback, void *user);
int cuptiUnsubscribe(void *handle);
int cuptiEnableCallback(uint32_t enable, void *handle, uint32_t domain, uint32_t id);
int cuptiEnableDomain(uint32_t enable, void *handle, uint32_t domain);
int cuptiGetCallbackName(uint32_t domain, uint32_t id, const char **name);
int cuptiSetThreadIdType(uint32_t type);
int cuptiActivityRegisterTimestampCallback(timestamp_callback *callback);
int cuptiActivityRegisterCallbacks(buffer_request *request, buffer_complete *complete);
int cuptiActivityEnable(uint32_t kind);
int cuptiActivityEnableAndDump(uint32_t kind);
int cuptiActivityDisable(uint32_t kind);
int cuptiActivityGetEnabledKinds(void *subscriber, uint32_t *out, uint32_t *room, uint32_t *count);
int cuptiGetTimestamp(uint64_t *out);
int cuptiGetGraphExecId(void *graph_exec, uint32_t *id);
int cuptiActivityEnableDriverApi(uint32_t id, uint8_t enable);
int cuptiActivityEnableRuntimeApi(uint32_t id, uint8_t enable);
int cuptiActivityPushExternalCorrelationId(uint32_t kind, uint64_t id);
int cuptiActivityPopExternalCorrelationId(uint32_t kind, uint64_t *id);
int cuptiActivityFlushAll(uint32_t flags);
int cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, void **record);
int cuptiActivityGetNumDroppedRecords(void *context, uint32_t stream, size_t *out);
#pragma GCC visibility pop
