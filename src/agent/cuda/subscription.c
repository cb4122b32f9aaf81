#include "agent/cuda/subscription.h"

#include "agent/cuda/buffers.h"
#include "agent/cuda/calls.h"
#include "agent/cuda/library.h"
#include "agent/session.h"

// The last two serve only where callbacks cannot be had, since they slow every call down.
static const int activity_kinds[] = {
    KIND_CONCURRENT_KERNEL, KIND_MEMCPY, KIND_PEER_MEMCPY, KIND_MEMSET, KIND_RUNTIME, KIND_DRIVER};
enum {
    GPU_KIND_COUNT = 4,
    ALL_KIND_COUNT = 6
};

static bool held;
static void *subscriber; // NULL while held by takeover.
static bool graphs_on;
static bool allocations_on;
static size_t enabled_kinds;

static uint64_t read_clock(void)
{
    return (uint64_t)clock_read_ns();
}

static bool subscribe(uint32_t generation)
{
    int result = cupti.subscribe(&subscriber, on_cuda_call, NULL);
    if (result != CUPTI_OK)
        subscriber = NULL;
    if (result == CUPTI_OTHER_SUBSCRIBER && session->settings.cupti_takeover)
        return true;
    return cupti_succeeded(result, "cuptiSubscribe", generation) &&
           cupti_succeeded(calls_enable_profiler_api(subscriber), "cuptiEnableCallback",
                           generation);
}

// Another tool may have had its turn since the last capture, so all of this is said again.
static bool configure(uint32_t generation, bool at_load)
{
    // This may fail once anyone has enabled anything. Only calls seen by takeover depend on it.
    static bool was_set;
    int result = cupti.set_thread_id_type(THREAD_IDS_OF_SYSTEM);
    if (subscriber && !was_set && result != CUPTI_NOT_SUPPORTED &&
        !cupti_succeeded(result, "cuptiSetThreadIdType", generation))
        return false;
    was_set = true;
    if (!cupti_succeeded(cupti.register_clock(read_clock), "cuptiActivityRegisterTimestampCallback",
                         generation) ||
        !cupti_succeeded(cupti.register_buffers(on_buffer_requested, on_buffer_returned),
                         "cuptiActivityRegisterCallbacks", generation))
        return false;
    calls_choose();
    if (subscriber &&
        !cupti_succeeded(calls_enable_chosen(subscriber), "cuptiEnableCallback", generation))
        return false;
    // Without the devices' names a trace is still good.
    (at_load ? cupti.enable : cupti.enable_and_dump)(KIND_DEVICE);
    // Enabling this after a graph has been built crashes the job. If it cannot be done at load,
    // graphs are traced kernel by kernel.
    if (at_load && session->settings.whole_graphs)
        graphs_on = cupti.enable(KIND_GRAPH) == CUPTI_OK;
    if (session->settings.whole_graphs && !graphs_on)
        session_report(generation, "graphs were recorded kernel by kernel: CUPTI could not trace "
                                   "whole graphs from the start");
    return true;
}

static void unsubscribe(void)
{
    if (subscriber)
        cupti.unsubscribe(subscriber);
    subscriber = NULL;
}

bool subscription_take(struct process_page *page, uint32_t generation, bool at_load)
{
    if (held || !cupti_load(page, generation))
        return held;
    held = subscribe(generation) &&
           (!(session->settings.sources & SOURCE_CUDA) || configure(generation, at_load));
    if (!held)
        unsubscribe();
    return held;
}

void subscription_release(void)
{
    if (!held || graphs_on)
        return;
    if (session->settings.sources & SOURCE_CUDA)
        cupti.disable(KIND_DEVICE);
    unsubscribe();
    held = false;
}

bool subscription_start_activity(uint32_t generation)
{
    for (size_t count = subscriber ? GPU_KIND_COUNT : ALL_KIND_COUNT; enabled_kinds < count;
         enabled_kinds++) {
        if (!cupti_succeeded(cupti.enable(activity_kinds[enabled_kinds]), "cuptiActivityEnable",
                             generation)) {
            subscription_stop_activity();
            return false;
        }
    }
    int result = session->settings.tracks_allocations ? cupti.enable(KIND_ALLOCATION) : CUPTI_OK;
    allocations_on = session->settings.tracks_allocations && result == CUPTI_OK;
    if (result != CUPTI_OK)
        session_report(generation, "device memory was not recorded: CUPTI error %d", result);
    return true;
}

void subscription_stop_activity(void)
{
    if (allocations_on)
        cupti.disable(KIND_ALLOCATION);
    allocations_on = false;
    while (enabled_kinds)
        cupti.disable(activity_kinds[--enabled_kinds]);
}
