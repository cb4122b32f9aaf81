#include "device.h"

#include "../job/util.h"
#include "graphs.h"
#include "settings.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    LAST_SPECIAL_STREAM = 2, // The handles of the legacy and the per-thread default stream.
    SPIN_NS = 200000,        // A sleep would overshoot a shorter wait.
    BYTES_PER_NS_ON_DEVICE = 1500,
    BYTES_PER_NS_TO_HOST = 25,
    SHORTEST_WORK_NS = 1000,
};

_Thread_local int current_device;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct stream default_streams[GPU_DEVICES] = {
    {.id = DEFAULT_STREAM, .next = &default_streams[1]},
    {.id = DEFAULT_STREAM + 1, .device = 1},
};
static struct stream *streams = default_streams;
static atomic_bool has_started;

int device_start(void)
{
    if (has_started)
        return 0;
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (visible && !*visible)
        return ERROR_NO_DEVICE;
    gpu_init();
    has_started = true;
    return 0;
}

bool device_has_started(void)
{
    return has_started;
}

void device_lock(void)
{
    pthread_mutex_lock(&lock);
}

void device_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

struct stream *stream_create(void)
{
    struct stream *stream = need(calloc(1, sizeof *stream));
    device_lock();
    uint32_t id = streams == default_streams ? DEFAULT_STREAM + GPU_DEVICES : streams->id + 1;
    *stream = (struct stream){.id = id, .device = (uint32_t)current_device, .next = streams};
    streams = stream;
    device_unlock();
    return stream;
}

struct stream *stream_of(void *handle)
{
    return (uintptr_t)handle <= LAST_SPECIAL_STREAM ? &default_streams[current_device] : handle;
}

void streams_leave_capture(const struct graph *capture)
{
    for (struct stream *stream = streams; stream; stream = stream->next)
        if (stream->capture == capture)
            stream->capture = NULL;
}

static uint64_t later(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

uint64_t task_end(const struct task *task, uint64_t start_ns)
{
    const struct work *work = &task->work;
    bool crosses_bus = work->copy_kind == COPY_TO_DEVICE || work->copy_kind == COPY_TO_HOST;
    uint64_t ns = task->ns;
    if (!ns)
        ns = SHORTEST_WORK_NS +
             work->bytes / (crosses_bus ? BYTES_PER_NS_TO_HOST : BYTES_PER_NS_ON_DEVICE);
    if (work->kind == KIND_KERNEL)
        ns = settings_kernel_ns(work->name, ns);
    return later(start_ns, task->not_before_ns) + ns;
}

void task_run(const struct task *task, struct placement at, bool is_reported)
{
    const struct work *work = &task->work;
    if (task->effect)
        task->effect(task);
    FILE *log = settings_log();
    if (log)
        fprintf(log, "%s\t%" PRIu64 "\t%" PRIu64 "\t%u\t%u\t%s\n",
                work->kind == KIND_KERNEL   ? "kernel"
                : work->kind == KIND_MEMSET ? "memset"
                                            : "memcpy",
                at.start, at.end, at.stream, (uint32_t)(at.graph_node >> 32),
                work->name ? work->name : "");
    if (!is_reported || !standin->enabled(work->kind))
        return;
    uint64_t done_at = at.end;
    at.start = standin->to_timestamp(at.start);
    at.end = standin->to_timestamp(at.end);
    union record record;
    size_t size = work_describe(&record, work, at, gpu_cupti_major());
    standin->submit(&record, size, done_at);
}

static void wait_until(uint64_t time_ns)
{
    for (uint64_t now = now_ns(); now < time_ns; now = now_ns())
        if (time_ns - now > SPIN_NS)
            sleep_ns(time_ns - now - SPIN_NS);
}

int stream_submit(struct api api, void *handle, const struct task *task)
{
    struct stream *stream = stream_of(handle);
    struct api_call call;
    gpu_enter(&call, api, task->work.name);
    struct placement at = {
        .device = stream->device, .stream = stream->id, .correlation = call.outer.correlation};
    device_lock();
    struct graph *capture = stream->capture;
    if (capture) {
        graph_add_task(capture, stream, task);
    } else {
        at.start = later(now_ns(), stream->idle_at_ns);
        at.end = stream->idle_at_ns = task_end(task, at.start);
    }
    device_unlock();
    if (capture)
        standin->add_node(capture, task->work.kind);
    else
        task_run(task, at, true);
    if (task->is_awaited)
        wait_until(at.end);
    api_leave(&call, 0);
    return 0;
}

static uint64_t locked_read(const uint64_t *time_ns)
{
    device_lock();
    uint64_t value = *time_ns;
    device_unlock();
    return value;
}

static int wait_in_call(struct api api, struct sync_record sync, uint64_t until_ns, int result)
{
    struct api_call call;
    gpu_enter(&call, api, NULL);
    sync.start = standin->enabled(KIND_SYNC) ? standin->timestamp() : 0;
    wait_until(until_ns);
    gpu_submit_sync(sync, &call);
    api_leave(&call, result);
    return result;
}

int stream_synchronize(struct api api, void *handle)
{
    struct stream *stream = stream_of(handle);
    struct sync_record sync = {.type = SYNC_STREAM, .stream = stream->id, .event = UINT32_MAX};
    return wait_in_call(api, sync, locked_read(&stream->idle_at_ns),
                        stream->capture ? ERROR_CAPTURE_UNSUPPORTED : 0);
}

int stream_query(struct api api, void *handle)
{
    struct stream *stream = stream_of(handle);
    struct sync_record sync = {.type = SYNC_STREAM, .stream = stream->id, .event = UINT32_MAX};
    bool is_busy = locked_read(&stream->idle_at_ns) > now_ns();
    return wait_in_call(api, sync, 0, is_busy ? ERROR_NOT_READY : 0);
}

int device_synchronize(struct api api)
{
    uint64_t idle_at_ns = 0;
    device_lock();
    for (const struct stream *stream = streams; stream; stream = stream->next)
        if (stream->device == (uint32_t)current_device)
            idle_at_ns = later(idle_at_ns, stream->idle_at_ns);
    device_unlock();
    struct sync_record sync = {.type = SYNC_CONTEXT, .stream = UINT32_MAX, .event = UINT32_MAX};
    return wait_in_call(api, sync, idle_at_ns, 0);
}

struct event *event_create(void)
{
    static _Atomic uint32_t last_id;
    struct event *event = need(calloc(1, sizeof *event));
    event->id = ++last_id;
    return event;
}

int event_record(struct api api, struct event *event, void *handle)
{
    struct stream *stream = stream_of(handle);
    struct api_call call;
    gpu_enter(&call, api, NULL);
    device_lock();
    event->capture = stream->capture;
    if (event->capture)
        event->step = graph_add_mark(event->capture, stream);
    else
        event->done_at_ns = later(now_ns(), stream->idle_at_ns);
    struct event_record record = {
        .stream = stream->id, .event = event->id, .event_use = ++event->uses};
    bool is_captured = event->capture != NULL;
    device_unlock();
    if (!is_captured)
        gpu_submit_event(record, &call);
    api_leave(&call, 0);
    return 0;
}

static struct sync_record sync_on(const struct event *event, uint32_t type, uint32_t stream)
{
    return (struct sync_record){
        .type = type, .stream = stream, .event = event->id, .event_use = event->uses};
}

int stream_wait_event(struct api api, void *handle, struct event *event)
{
    struct stream *stream = stream_of(handle);
    device_lock();
    bool joins_capture = event->capture && graph_is_open(event->capture);
    if (joins_capture) {
        stream->capture = event->capture;
        graph_add_wait(event->capture, stream, event->step);
    } else {
        stream->idle_at_ns = later(stream->idle_at_ns, event->done_at_ns);
    }
    struct sync_record sync = sync_on(event, SYNC_STREAM_WAITS, stream->id);
    device_unlock();
    if (!joins_capture)
        return wait_in_call(api, sync, 0, 0);
    gpu_call(api, NULL);
    return 0;
}

int event_synchronize(struct api api, const struct event *event)
{
    return wait_in_call(api, sync_on(event, SYNC_EVENT, UINT32_MAX),
                        locked_read(&event->done_at_ns), 0);
}

int event_query(struct api api, const struct event *event)
{
    bool is_pending = locked_read(&event->done_at_ns) > now_ns();
    return wait_in_call(api, sync_on(event, SYNC_EVENT, UINT32_MAX), 0,
                        is_pending ? ERROR_NOT_READY : 0);
}
