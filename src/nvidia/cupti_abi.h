// The little of CUPTI that the agent uses, so that building needs no CUDA toolkit. Records grow
// from release to release, but these fields keep their places in CUDA 12 and 13; a test checks
// each offset and number against NVIDIA's headers.
#pragma once
#include <stddef.h>
#include <stdint.h>

enum cupti_result {
    CUPTI_OK = 0,
    CUPTI_END_OF_BUFFER = 12,
    CUPTI_NOT_COMPATIBLE = 14,
    CUPTI_NOT_INITIALIZED = 15,
    CUPTI_NOT_SUPPORTED = 27,
    CUPTI_VIRTUAL_DEVICE = 33,
    CUPTI_NO_PRIVILEGE = 35,
    CUPTI_OTHER_SUBSCRIBER = 39,
    CUPTI_VIRTUAL_DEVICE_NO_PRIVILEGE = 40,
    CUPTI_CONFIDENTIAL_COMPUTING = 41,
    CUPTI_MINING_DEVICE = 42,
    CUPTI_MIG_DEVICE = 43,
    CUPTI_WSL_DEVICE = 45,
};

enum cupti_kind {
    KIND_MEMCPY = 1,
    KIND_MEMSET = 2,
    KIND_SERIAL_KERNEL = 3,
    KIND_DRIVER = 4,
    KIND_RUNTIME = 5,
    KIND_DEVICE = 8,
    KIND_CONCURRENT_KERNEL = 10,
    KIND_OVERHEAD = 17,
    KIND_PEER_MEMCPY = 22,
    KIND_EVENT = 36,
    KIND_SYNCHRONIZATION = 38,
    KIND_EXTERNAL_CORRELATION = 39,
    KIND_ALLOCATION = 49,
    KIND_GRAPH = 51,
};

enum {
    DOMAIN_DRIVER = 1,
    DOMAIN_RUNTIME = 2,
    DOMAIN_RESOURCE = 3,
    RESOURCE_NODE_CREATED = 13,
    SITE_ENTER = 0,
    CALL_PROFILER_START = 308,
    CALL_PROFILER_STOP = 309,
    THREAD_IDS_OF_SYSTEM = 1,
    FLUSH_GENTLY = 0,
    FLUSH_BY_FORCE = 1,
    ALLOCATION_MADE = 1,
    FIRST_DEVICE_MEMORY = 3, // Of the kinds of memory, the earlier ones are the host's.
};

// As cuptiGetVersion() gives them.
enum cupti_version {
    FIRST_CUPTI_12_VERSION = 18,
    CUPTI_12_8_VERSION = 26,
    CUPTI_13_1_1_VERSION = 130101,
};

struct cupti_call_data {
    int32_t site;
    const char *function_name;
    const void *parameters;
    const int32_t *result;
    const char *symbol;
    void *context;
    uint32_t context_id;
    uint64_t *tool_data;
    uint32_t correlation;
};

// How the parameters of these calls begin, in the runtime and the driver alike.
struct cupti_end_capture_parameters {
    void *stream;
    void **graph;
};

struct cupti_update_parameters {
    void *graph_exec;
    void *graph;
};

struct cupti_instantiate_parameters {
    void **graph_exec;
    void *graph;
};

// When and where a kernel, copy or memset ran.
struct cupti_times {
    uint64_t start;
    uint64_t end;
};

struct cupti_place {
    uint32_t device;
    uint32_t context;
    uint32_t stream;
};

struct cupti_kernel {
    uint32_t kind;
    uint16_t unused_4;
    uint16_t registers;
    uint64_t unused_8;
    struct cupti_times times;
    uint64_t unused_32;
    struct cupti_place place;
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t static_shared;
    uint32_t dynamic_shared;
    uint32_t unused_84[2];
    uint32_t correlation;
    uint64_t unused_96;
    const char *name;
    uint64_t unused_112[4];
    uint64_t graph_node;
    uint32_t unused_152;
    uint32_t graph;
};

struct cupti_copy_head {
    uint32_t kind;
    uint8_t copy_kind;
    uint8_t source_kind;
    uint8_t target_kind;
    uint64_t bytes;
    struct cupti_times times;
};

struct cupti_memcpy {
    struct cupti_copy_head head;
    struct cupti_place place;
    uint32_t correlation;
    uint64_t unused_48[2];
    uint64_t graph_node;
    uint32_t graph;
    uint32_t unused_76[3];
    uint64_t copy_count; // From CUDA 12.8.
};

struct cupti_peer_memcpy {
    struct cupti_copy_head head;
    struct cupti_place place;
    uint32_t source_device;
    uint32_t unused_48;
    uint32_t target_device;
    uint32_t unused_56;
    uint32_t correlation;
    uint64_t unused_64;
    uint64_t graph_node;
    uint32_t graph;
};

struct cupti_memset {
    uint32_t kind;
    uint32_t value;
    uint64_t bytes;
    struct cupti_times times;
    struct cupti_place place;
    uint32_t correlation;
    uint16_t unused_48;
    uint16_t memory_kind;
    uint64_t unused_56;
    uint64_t graph_node;
    uint32_t graph;
};

struct cupti_graph {
    uint32_t kind;
    uint32_t correlation;
    struct cupti_times times;
    uint32_t device;
    uint32_t graph;
    uint32_t context;
    uint32_t stream;
};

struct cupti_call {
    uint32_t kind;
    uint32_t id;
    struct cupti_times times;
    uint32_t process;
    uint32_t thread;
    uint32_t correlation;
    uint32_t result;
};

struct cupti_allocation {
    uint32_t kind;
    uint32_t operation;
    uint32_t memory_kind;
    uint32_t correlation;
    uint64_t address;
    uint64_t bytes;
    uint64_t time;
    uint64_t unused_40;
    uint32_t unused_48;
    uint32_t device;
};

struct cupti_synchronization {
    uint32_t kind;
    uint32_t type;
    struct cupti_times times;
    uint32_t correlation;
    uint32_t context;
    uint32_t stream;
    uint32_t event;
    uint64_t event_use; // From CUDA 12.8.
};

struct cupti_event {
    uint32_t kind;
    uint32_t correlation;
    uint32_t context;
    uint32_t stream;
    uint32_t event;
    uint64_t unused_24[3];
    uint64_t event_use; // From CUDA 12.8.
};

struct cupti_device {
    uint32_t kind;
    uint64_t unused_8;
    uint64_t memory_bytes;
    uint32_t unused_24[5];
    uint32_t multiprocessors;
    uint32_t unused_48[14];
    uint32_t compute_major;
    uint32_t compute_minor;
    uint32_t id;
    uint32_t unused_116;
    uint8_t uuid[16];
    const char *name;
};

typedef void cupti_call_handler(void *user, uint32_t domain, uint32_t id, const void *data);
typedef void cupti_buffer_request(uint8_t **buffer, size_t *size, size_t *most_records);
typedef void cupti_buffer_return(void *context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t used);

// cuptiFinalize is absent on purpose: it corrupts the heap of a job that is launching.
struct cupti_functions {
    int (*get_version)(uint32_t *version);
    int (*get_result_string)(int result, const char **text);
    int (*subscribe)(void **subscriber, cupti_call_handler *handler, void *user);
    int (*unsubscribe)(void *subscriber);
    int (*enable_callback)(uint32_t enable, void *subscriber, uint32_t domain, uint32_t id);
    int (*get_callback_name)(uint32_t domain, uint32_t id, const char **name);
    int (*set_thread_id_type)(int type);
    int (*register_clock)(uint64_t (*clock)(void));
    int (*register_buffers)(cupti_buffer_request *request, cupti_buffer_return *give_back);
    int (*enable)(int kind);
    int (*enable_and_dump)(int kind);
    int (*disable)(int kind);
    int (*flush)(uint32_t flags);
    int (*next_record)(uint8_t *buffer, size_t used, void **record);
    int (*count_dropped)(void *context, uint32_t stream, size_t *dropped);
    // Some releases lack these, which are then NULL.
    int (*get_timestamp)(uint64_t *time);
    int (*list_kinds)(void *subscriber, uint32_t *kinds, uint32_t *room, uint32_t *count);
    int (*get_graph_exec_id)(void *graph_exec, uint32_t *id);
};
