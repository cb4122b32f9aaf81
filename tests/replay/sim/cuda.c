// Commands that make CUDA calls.
#include "../job/gpu.h"
#include "../job/util.h"
#include "command.h"

#include <string.h>
#include <unistd.h>

static void init(char **args)
{
    (void)args;
    gpu_init();
    reply("pid=%d", getpid());
}

static void duration(char **args)
{
    gpu_set_duration(number(args[0]));
}

static void launch(char **args)
{
    for (uint64_t left = number(args[1]); left > 0; left--)
        gpu_launch(RUNTIME(cudaLaunchKernel), args[0]);
}

static void driver_launch(char **args)
{
    for (uint64_t left = number(args[1]); left > 0; left--)
        gpu_launch(DRIVER(cuLaunchKernel), args[0]);
}

static void lost_launch(char **args)
{
    for (uint64_t left = number(args[1]); left > 0; left--)
        gpu_call(RUNTIME(cudaLaunchKernel), args[0]);
}

static void failed_launch(char **args)
{
    struct api_call call;
    gpu_enter(&call, RUNTIME(cudaLaunchKernel), args[0]);
    call.inner.result = (int)number(args[1]);
    api_leave(&call, call.inner.result);
}

static void slow(char **args)
{
    uint64_t ms = number(args[1]);
    gpu_launch_slow(RUNTIME(cudaLaunchKernel), args[0],
                    ms == UINT64_MAX ? WORK_NEVER_DONE : ms * 1000000);
}

static void synchronize(char **args)
{
    (void)args;
    gpu_synchronize(RUNTIME(cudaDeviceSynchronize));
}

static void getter(char **args)
{
    for (uint64_t left = number(args[0]); left > 0; left--)
        gpu_call(RUNTIME(cudaGetDevice), NULL);
}

static void copy(char **args)
{
    uint64_t bytes = number(args[1]);
    if (strcmp(args[0], "htod") == 0)
        gpu_copy(RUNTIME(cudaMemcpyAsync), COPY_TO_DEVICE, bytes);
    else if (strcmp(args[0], "dtoh") == 0)
        gpu_copy(RUNTIME(cudaMemcpyAsync), COPY_TO_HOST, bytes);
    else if (strcmp(args[0], "dtod") == 0)
        gpu_copy(RUNTIME(cudaMemcpyAsync), COPY_ON_DEVICE, bytes);
    else if (strcmp(args[0], "peer") == 0)
        gpu_copy(RUNTIME(cudaMemcpyPeerAsync), COPY_PEER, bytes);
    else
        die("`copy` takes htod, dtoh, dtod or peer, not `%s`", args[0]);
}

static void fill(char **args)
{
    gpu_memset(RUNTIME(cudaMemsetAsync), number(args[0]));
}

static void allocate(char **args)
{
    gpu_change_memory(RUNTIME(cudaMalloc), number(args[0]), number(args[1]));
}

static void release(char **args)
{
    gpu_change_memory(RUNTIME(cudaFree), number(args[0]), 0);
}

static void graph(char **args)
{
    gpu_launch_graph(RUNTIME(cudaGraphLaunch), args[0], number(args[1]), 0);
}

static void stale_graph(char **args)
{
    gpu_launch_graph(RUNTIME(cudaGraphLaunch), args[0], 1, (uint32_t)number(args[1]));
}

static void doubled_copy(char **args)
{
    gpu_launch_doubled_copy(RUNTIME(cudaGraphLaunch), number(args[0]));
}

static void copy_batch(char **args)
{
    gpu_copy_batch(RUNTIME(cudaMemcpyAsync), number(args[0]), number(args[1]));
}

static void record_event(char **args)
{
    gpu_record_event(RUNTIME(cudaEventRecord), (uint32_t)number(args[0]),
                     (uint32_t)number(args[1]));
}

static void wait_event(char **args)
{
    gpu_await_event(RUNTIME(cudaStreamWaitEvent), SYNC_STREAM_WAITS, (uint32_t)number(args[0]),
                    (uint32_t)number(args[1]));
}

static void poll_event(char **args)
{
    gpu_await_event(RUNTIME(cudaEventQuery), SYNC_EVENT, (uint32_t)number(args[0]), UINT32_MAX);
}

static void capture_begin(char **args)
{
    (void)args;
    gpu_begin_capture(RUNTIME(cudaStreamBeginCapture));
}

static void capture_end(char **args)
{
    (void)args;
    gpu_end_capture(RUNTIME(cudaStreamEndCapture));
}

// It takes only the stream. What follows that in memory is no pointer.
static void capture_end_to_cig(char **args)
{
    (void)args;
    gpu_leave_capture();
    gpu_call_with(DRIVER(cuStreamEndCaptureToCig), (uintptr_t[]){0, 8}, 0);
}

static void profiler_start(char **args)
{
    (void)args;
    gpu_call(RUNTIME(cudaProfilerStart), NULL);
}

static void profiler_stop(char **args)
{
    (void)args;
    gpu_call(RUNTIME(cudaProfilerStop), NULL);
}

const struct command cuda_commands[] = {
    {"init", 0, init},
    {"duration", 1, duration},
    {"launch", 2, launch},
    {"driver-launch", 2, driver_launch},
    {"lost-launch", 2, lost_launch},
    {"failed-launch", 2, failed_launch},
    {"slow", 2, slow},
    {"sync", 0, synchronize},
    {"getter", 1, getter},
    {"copy", 2, copy},
    {"memset", 1, fill},
    {"alloc", 2, allocate},
    {"free", 1, release},
    {"graph", 2, graph},
    {"stale-graph", 2, stale_graph},
    {"doubled-copy", 1, doubled_copy},
    {"copy-batch", 2, copy_batch},
    {"record-event", 2, record_event},
    {"wait-event", 2, wait_event},
    {"poll-event", 1, poll_event},
    {"capture-begin", 0, capture_begin},
    {"capture-end", 0, capture_end},
    {"capture-end-to-cig", 0, capture_end_to_cig},
    {"profiler-start", 0, profiler_start},
    {"profiler-stop", 0, profiler_stop},
    {0},
};
