// The values of the columns that are enumerations. They are stored in files: add at the end.
#pragma once
#include <stdint.h>

enum entry_state {
    ENTRY_QUEUED,
    ENTRY_STARTED, // On the GPU. Only a job that times its collectives knows.
    ENTRY_FINISHED,
};

enum copy_kind {
    COPY_UNKNOWN,
    COPY_HOST_TO_DEVICE,
    COPY_DEVICE_TO_HOST,
    COPY_HOST_TO_ARRAY,
    COPY_ARRAY_TO_HOST,
    COPY_ARRAY_TO_ARRAY,
    COPY_ARRAY_TO_DEVICE,
    COPY_DEVICE_TO_ARRAY,
    COPY_DEVICE_TO_DEVICE,
    COPY_HOST_TO_HOST,
    COPY_PEER_TO_PEER,
    COPY_UNIFIED_HOST_TO_DEVICE,
    COPY_UNIFIED_DEVICE_TO_HOST,
    COPY_UNIFIED_DEVICE_TO_DEVICE,
};

enum memory_kind {
    MEMORY_UNKNOWN,
    MEMORY_PAGEABLE,
    MEMORY_PINNED,
    MEMORY_DEVICE,
    MEMORY_ARRAY,
    MEMORY_MANAGED,
    MEMORY_DEVICE_STATIC,
    MEMORY_MANAGED_STATIC,
};

enum cuda_api {
    API_RUNTIME,
    API_DRIVER
};

enum payload_type {
    PAYLOAD_NONE,
    PAYLOAD_UINT64,
    PAYLOAD_INT64,
    PAYLOAD_DOUBLE,
    PAYLOAD_UINT32,
    PAYLOAD_INT32,
    PAYLOAD_FLOAT,
};

// A payload as a number. One without a type is a signed integer.
double payload_value(int64_t type, int64_t bits);

enum {
    NO_DEVICE = -1
};

// As CUPTI numbers them.
enum sync_kind {
    SYNC_UNKNOWN,
    SYNC_EVENT,        // The thread waits for an event.
    SYNC_STREAM_WAITS, // The stream waits for an event.
    SYNC_STREAM,       // The thread waits for a stream.
    SYNC_CONTEXT,      // The thread waits for the whole device.
};

enum thread_state {
    THREAD_UNKNOWN,
    THREAD_RUNNING, // Or ready to run.
    THREAD_SLEEPING,
    THREAD_IN_DISK_WAIT,
    THREAD_STOPPED,
    THREAD_WAITING_FOR_GIL,
};

// nsys's words for these values, such as "Host-to-Device" and "Pageable".
const char *copy_kind_label(int64_t kind);
const char *memory_kind_label(int64_t kind);
