#include "agent/cuda/calls.h"

#include "agent/collectives.h"
#include "agent/cuda/captures.h"
#include "agent/cuda/library.h"
#include "agent/thread.h"
#include "agent/trigger.h"

enum {
    CALL_IDS = 2048,
    NESTING = 4
};

struct chosen_call {
    const char *name; // CUPTI's own, which lasts. NULL if the call is not chosen.
    uint8_t flags;
    bool begins_stream_capture;
};

// The driver call inside a runtime call has the same correlation id, and only the outer counts.
// An exit is missed when a capture ends; this ring then simply overwrites the stale entry.
struct open_calls {
    struct {
        uint32_t correlation;
        const struct chosen_call *call;
    } ring[NESTING];
    uint32_t top;
};

static struct chosen_call chosen[2][CALL_IDS];
static _Atomic uint32_t recorded_generation;
static atomic_int stream_captures; // While one is open, a launch may run no kernel.
static _Thread_local struct open_calls open_calls;

static bool is_worth_tracing(const char *name)
{
    static const char *const parts[] = {
        "Launch",      "Memcpy",     "Memset",      "Synchronize",  "Malloc",
        "Free",        "MemAlloc",   "HostAlloc",   "EventRecord",  "WaitEvent",
        "Instantiate", "ModuleLoad", "LibraryLoad", "BeginCapture", "EndCapture",
    };
    for (size_t i = 0; i < sizeof parts / sizeof parts[0]; i++)
        if (strstr(name, parts[i]))
            return true;
    return false;
}

static struct chosen_call classify(uint32_t domain, const char *name)
{
    bool runs_kernel = (strstr(name, "LaunchKernel") || strstr(name, "LaunchCooperativeKernel")) &&
                       !strstr(name, "MultiDevice");
    return (struct chosen_call){
        .name = name,
        .flags = (domain == DOMAIN_DRIVER ? CALL_DRIVER : 0) |
                 (runs_kernel ? CALL_RUNS_KERNEL : 0) |
                 (strstr(name, "GraphLaunch") ? CALL_RUNS_GRAPH : 0) |
                 (strstr(name, "EndCapture") ? CALL_ENDS_STREAM_CAPTURE : 0),
        .begins_stream_capture = strstr(name, "BeginCapture") != NULL,
    };
}

void calls_choose(void)
{
    static bool done;
    for (uint32_t domain = DOMAIN_DRIVER; domain <= DOMAIN_RUNTIME && !done; domain++) {
        for (uint32_t id = 1; id < CALL_IDS; id++) {
            const char *name = NULL;
            if (cupti.get_callback_name(domain, id, &name) == CUPTI_OK && name &&
                is_worth_tracing(name))
                chosen[domain - DOMAIN_DRIVER][id] = classify(domain, name);
        }
    }
    done = true;
}

static const struct chosen_call *find_chosen(uint32_t domain, uint32_t id)
{
    if (domain - DOMAIN_DRIVER > 1 || id >= CALL_IDS || !chosen[domain - DOMAIN_DRIVER][id].name)
        return NULL;
    return &chosen[domain - DOMAIN_DRIVER][id];
}

const char *calls_describe(uint32_t domain, uint32_t id, uint32_t *flags)
{
    const struct chosen_call *call = find_chosen(domain, id);
    *flags = call ? call->flags : 0;
    return call ? call->name : NULL;
}

int calls_enable_chosen(void *subscriber)
{
    // CUPTI names some calls that it no longer offers, so only the failure of all is a fault.
    int failure = CUPTI_OK;
    bool any_enabled = false;
    for (uint32_t domain = DOMAIN_DRIVER; domain <= DOMAIN_RUNTIME; domain++) {
        for (uint32_t id = 1; id < CALL_IDS; id++) {
            if (!find_chosen(domain, id))
                continue;
            int result = cupti.enable_callback(true, subscriber, domain, id);
            any_enabled |= result == CUPTI_OK;
            failure = result == CUPTI_OK ? failure : result;
        }
    }
    return any_enabled ? CUPTI_OK : failure;
}

int calls_enable_profiler_api(void *subscriber)
{
    int result = cupti.enable_callback(true, subscriber, DOMAIN_DRIVER, CALL_PROFILER_START);
    return result ? result
                  : cupti.enable_callback(true, subscriber, DOMAIN_DRIVER, CALL_PROFILER_STOP);
}

void calls_record_in(uint32_t generation)
{
    atomic_store(&stream_captures, 0);
    atomic_store(&recorded_generation, generation);
}

static void record_enter(uint32_t generation, const struct chosen_call *call,
                         const struct cupti_call_data *data)
{
    struct open_calls *open = &open_calls;
    if (open->ring[open->top].call && open->ring[open->top].correlation == data->correlation)
        return;
    open->top = (open->top + 1) % NESTING;
    open->ring[open->top].correlation = data->correlation;
    open->ring[open->top].call = call;

    struct thread_state *self = &this_thread;
    struct writer *writer = thread_enter(self, generation, false);
    if (!writer)
        return;
    // CUPTI leaves the symbol unset, not NULL, for other calls.
    const char *symbol = call->flags & CALL_RUNS_KERNEL ? data->symbol : NULL;
    uint32_t names[2] = {0};
    if (writer_ready_for_two(writer, generation, call->name, symbol, names)) {
        bool captured = atomic_load_explicit(&stream_captures, memory_order_relaxed) > 0;
        struct enter_body body = {data->correlation, names[1],
                                  call->flags &
                                      ~(captured ? CALL_RUNS_KERNEL | CALL_RUNS_GRAPH : 0)};
        writer_append(writer, record_head(RECORD_CALL_ENTER, writer_now(writer), names[0]), &body,
                      sizeof body);
        if (symbol && !captured && is_collective_kernel(symbol))
            count_collective(BY_NCCL_LAUNCH);
    }
    thread_leave(self);
}

static void record_exit(uint32_t generation, const struct chosen_call *call,
                        const struct cupti_call_data *data)
{
    struct open_calls *open = &open_calls;
    if (open->ring[open->top].call != call ||
        open->ring[open->top].correlation != data->correlation)
        return;
    open->ring[open->top].call = NULL;
    open->top = (open->top + NESTING - 1) % NESTING;

    uint64_t result = data->result ? (uint32_t)*data->result : 0;
    if (call->begins_stream_capture && result == 0)
        atomic_fetch_add(&stream_captures, 1);
    if (call->flags & CALL_ENDS_STREAM_CAPTURE && atomic_fetch_sub(&stream_captures, 1) <= 0)
        atomic_fetch_add(&stream_captures, 1);

    struct thread_state *self = &this_thread;
    struct writer *writer = thread_enter(self, generation, true);
    if (!writer)
        return;
    if (writer_ready_for_end(writer, generation))
        writer_append(writer, record_head(RECORD_CALL_EXIT, writer_now(writer), data->correlation),
                      &result, sizeof result);
    thread_leave(self);
}

void on_cuda_call(void *user, uint32_t domain, uint32_t id, const void *data)
{
    (void)user;
    const struct cupti_call_data *call_data = data;
    const struct chosen_call *call = find_chosen(domain, id);
    if (unlikely(!call)) {
        if (domain != DOMAIN_DRIVER || call_data->site != SITE_ENTER)
            return;
        if (id == CALL_PROFILER_START)
            trigger_enter(TRIGGER_PROFILER_API);
        else if (id == CALL_PROFILER_STOP)
            trigger_leave(TRIGGER_PROFILER_API);
        return;
    }
    uint32_t generation = session_generation();
    if (!is_recording(generation))
        return;
    if (call_data->site == SITE_ENTER)
        captures_see_call(generation, call_data->correlation);
    if (generation != atomic_load_explicit(&recorded_generation, memory_order_relaxed))
        return;
    if (call_data->site == SITE_ENTER)
        record_enter(generation, call, call_data);
    else
        record_exit(generation, call, call_data);
}
