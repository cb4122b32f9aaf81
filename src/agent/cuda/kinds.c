#include "agent/cuda/kinds.h"

#include "agent/cuda/buffers.h"
#include "agent/cuda/cupti_clock.h"
#include "agent/cuda/library.h"
#include "agent/session.h"

enum {
    MOST_KINDS = 128
};

typedef uint64_t kind_set;
#define BIT(kind) ((kind_set)1 << (kind))
#define GPU_KINDS \
    (BIT(KIND_CONCURRENT_KERNEL) | BIT(KIND_MEMCPY) | BIT(KIND_PEER_MEMCPY) | BIT(KIND_MEMSET))
#define CALL_KINDS (BIT(KIND_DRIVER) | BIT(KIND_RUNTIME))
// Any tool that traces has one of these on.
#define TRACING_KINDS                                                                        \
    (BIT(KIND_CONCURRENT_KERNEL) | BIT(KIND_SERIAL_KERNEL) | BIT(KIND_MEMCPY) | CALL_KINDS | \
     BIT(KIND_MEMSET) | BIT(KIND_OVERHEAD) | BIT(KIND_EXTERNAL_CORRELATION))

static struct {
    kind_set started;   // By the agent, for this capture.
    kind_set expected;  // What CUPTI listed just after.
    kind_set abandoned; // Left on for another tool.
    bool lists_devices;
    bool traces_graphs;
    bool were_ever_on;
} kinds;

static bool list_enabled(kind_set *enabled)
{
    uint32_t listed[MOST_KINDS];
    uint32_t room = MOST_KINDS;
    uint32_t count = 0;
    if (!cupti_open()->list_kinds ||
        cupti_open()->list_kinds(NULL, listed, &room, &count) != CUPTI_OK)
        return false;
    *enabled = 0;
    for (uint32_t i = 0; i < count && i < MOST_KINDS; i++)
        if (listed[i] < 8 * sizeof *enabled)
            *enabled |= BIT(listed[i]);
    return true;
}

bool kinds_can_be_listed(void)
{
    kind_set enabled;
    return list_enabled(&enabled);
}

enum other_tool kinds_find_other_tool(void)
{
    bool has_taken_clock = cupti_clock_find_owner() == CLOCK_OF_OTHER_TOOL;
    kind_set enabled;
    if (!list_enabled(&enabled))
        return has_taken_clock ? TOOL_MAY_BE_RUNNING : TOOL_NONE;
    // A tool switches its kernels off as it stops. It may never touch the rest of what was ours.
    kind_set ours = kinds.expected | (kinds.abandoned & ~BIT(KIND_CONCURRENT_KERNEL));
    bool is_running = enabled & TRACING_KINDS & ~ours;
    bool has_stopped_ours = kinds.started & kinds.expected & ~enabled;
    if (!is_running && !has_stopped_ours && !has_taken_clock)
        return TOOL_NONE;
    cupti_clock_note_other_tool();
    return is_running ? TOOL_RUNNING : TOOL_STOPPED;
}

bool kinds_claim(uint32_t generation, bool at_load)
{
    enum clock_owner clock_owner = cupti_clock_find_owner();
    if (clock_owner == CLOCK_OF_OTHER_TOOL && !at_load) {
        cupti_open()->flush(FLUSH_GENTLY); // What the other tool has yet to fetch goes to it first.
        kinds.lists_devices = false;       // That may include their descriptions.
    }
    // This may fail once anyone has enabled anything. Only calls seen by takeover depend on it.
    int result = cupti_open()->set_thread_id_type(THREAD_IDS_OF_SYSTEM);
    bool may_fail = clock_owner != CLOCK_OF_CUPTI || session->settings.cupti_takeover ||
                    result == CUPTI_NOT_SUPPORTED;
    if (!may_fail && !cupti_succeeded(result, "cuptiSetThreadIdType", generation))
        return false;
    if (!cupti_clock_claim(generation) ||
        !cupti_succeeded(cupti_open()->register_buffers(on_buffer_requested, on_buffer_returned),
                         "cuptiActivityRegisterCallbacks", generation))
        return false;
    kinds.were_ever_on = true;
    // Without the devices' names a trace is still good.
    if (!kinds.lists_devices && at_load)
        cupti_open()->enable(KIND_DEVICE);
    else if (!kinds.lists_devices)
        cupti_open()->enable_and_dump(KIND_DEVICE);
    kinds.lists_devices = true;
    // Enabling this after a graph has been built crashes the job. If it cannot be done at load,
    // graphs are traced kernel by kernel.
    if (at_load && session->settings.whole_graphs && !kinds.traces_graphs)
        kinds.traces_graphs = cupti_open()->enable(KIND_GRAPH) == CUPTI_OK;
    if (session->settings.whole_graphs && !kinds.traces_graphs)
        session_report(generation, "graphs were recorded kernel by kernel: CUPTI could not trace "
                                   "whole graphs from the start");
    return true;
}

static void disable(kind_set *set)
{
    for (; *set; *set &= *set - 1)
        cupti_open()->disable(__builtin_ctzll(*set));
}

static void start_optional(int kind, const char *what, uint32_t generation)
{
    int result = cupti_open()->enable(kind);
    if (result == CUPTI_OK)
        kinds.started |= BIT(kind);
    else
        session_report(generation, "%s not recorded: CUPTI error %d", what, result);
}

bool kinds_start(uint32_t generation, bool with_calls)
{
    for (kind_set left = GPU_KINDS | (with_calls ? CALL_KINDS : 0); left; left &= left - 1) {
        int kind = __builtin_ctzll(left);
        if (!cupti_succeeded(cupti_open()->enable(kind), "cuptiActivityEnable", generation)) {
            disable(&kinds.started);
            return false;
        }
        kinds.started |= BIT(kind);
    }
    start_optional(KIND_SYNCHRONIZATION, "what the job waited for was", generation);
    if (session->settings.traces_events)
        start_optional(KIND_EVENT, "CUDA events were", generation);
    if (session->settings.tracks_allocations)
        start_optional(KIND_ALLOCATION, "device memory was", generation);
    kinds.abandoned &= ~kinds.started;
    if (!list_enabled(&kinds.expected))
        kinds.expected = kinds.started;
    return true;
}

void kinds_stop(void)
{
    kinds.expected &= ~kinds.started;
    disable(&kinds.started);
}

void kinds_abandon(void)
{
    kinds.abandoned |= kinds.started;
    kinds.started = kinds.expected = 0;
}

void kinds_release(void)
{
    if (!kinds.abandoned && (!kinds.lists_devices || kinds.traces_graphs))
        return;
    enum other_tool tool = kinds_find_other_tool();
    if (tool == TOOL_RUNNING || tool == TOOL_MAY_BE_RUNNING)
        return;
    disable(&kinds.abandoned);
    // The job waits while a capture range opens, so the devices are not asked for again.
    if (kinds.lists_devices && !kinds.traces_graphs &&
        !control_is_armed(session, TRIGGER_PROFILER_API)) {
        cupti_open()->disable(KIND_DEVICE);
        kinds.lists_devices = false;
    }
}

bool kinds_trace_graphs(void)
{
    return kinds.traces_graphs;
}

bool kinds_were_ever_on(void)
{
    return kinds.were_ever_on;
}
