// The simulated GPUs: streams that run work in order, on the true clock, and events between them.
// Nothing is computed. Work only takes its time, and is reported to CUPTI and to the log.
// Any thread may call. A NULL stream is the default one of the thread's device.
#pragma once
#include "../job/gpu.h"
#include "../job/work.h"

// As the driver and the runtime both number them.
enum {
    ERROR_INVALID_VALUE = 1,
    ERROR_OUT_OF_MEMORY = 2,
    ERROR_NOT_INITIALIZED = 3,
    ERROR_NO_DEVICE = 100,
    ERROR_ILLEGAL_STATE = 401,
    ERROR_NOT_FOUND = 500,
    ERROR_NOT_READY = 600,
    ERROR_NOT_SUPPORTED = 801,
    ERROR_CAPTURE_UNSUPPORTED = 900,
    ERROR_GRAPH_UPDATE = 910,
};

// Work, with what it does to memory at each run.
struct task {
    struct work work;
    uint64_t ns;            // 0 for the usual time of such work.
    uint64_t not_before_ns; // It holds its stream from its turn, but its `ns` begin no earlier.
    bool is_awaited;        // The call returns only once it is done.
    void (*effect)(const struct task *task); // It reads the rest.
    void *target;
    const void *source;
    size_t count;
    float value;
};

struct graph;

struct stream {
    uint32_t id, device;
    uint64_t idle_at_ns;
    struct graph *capture; // While it is being captured.
    struct stream *next;
};

struct event {
    uint32_t id;
    uint64_t uses;
    uint64_t done_at_ns;
    struct graph *capture; // If it was last recorded in one,
    size_t step;           // as this step.
};

extern _Thread_local int current_device;

// Starts CUDA, as cuInit does. Returns the error of a machine with no GPU, or 0.
int device_start(void);
bool device_has_started(void);

struct stream *stream_create(void);
struct stream *stream_of(void *handle);
// These make the call `api`, and return its result.
int stream_submit(struct api api, void *handle, const struct task *task);
int stream_synchronize(struct api api, void *handle);
int stream_query(struct api api, void *handle);
int stream_wait_event(struct api api, void *handle, struct event *event);
int device_synchronize(struct api api);

struct event *event_create(void);
int event_record(struct api api, struct event *event, void *handle);
int event_synchronize(struct api api, const struct event *event);
int event_query(struct api api, const struct event *event);

// The rest is for graphs.c. The lock guards every stream, event and open capture.
void device_lock(void);
void device_unlock(void);
void streams_leave_capture(const struct graph *capture);
uint64_t task_end(const struct task *task, uint64_t start_ns);
// Gives the task its effect, its line in the log and, if `is_reported`, its record.
// The times of `at` are CLOCK_MONOTONIC's.
void task_run(const struct task *task, struct placement at, bool is_reported);
