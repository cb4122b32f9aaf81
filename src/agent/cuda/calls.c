#include "agent/cuda/calls.h"

#include "agent/cuda/captures.h"
#include "agent/cuda/cupti_clock.h"
#include "agent/cuda/graph_origins.h"
#include "agent/cuda/tracing.h"
#include "agent/python/backtrace.h"
#include "agent/thread.h"
#include "agent/trigger.h"

enum {
    NESTING = 4,
    REMEMBERED_CALLS = 1 << 16
};

// The driver call inside a runtime call has the same correlation id, and only the outer counts.
// An exit is missed when a capture ends; this ring then simply overwrites the stale entry.
struct open_calls {
    struct open_call {
        uint32_t correlation;
        const struct chosen_call *call;
    } ring[NESTING];
    uint32_t top;
    bool has_made_node; // CUPTI has said so of the open call.
};

static atomic_bool has_callbacks;
static _Atomic uint32_t recorded_generation;
static _Atomic uint32_t waits[REMEMBERED_CALLS]; // By correlation id.
static _Thread_local struct open_calls open_calls;

const char *calls_describe(uint32_t domain, uint32_t id, uint32_t *flags)
{
    const struct chosen_call *call = find_chosen_call(domain, id);
    *flags = call ? call->flags : 0;
    return call ? call->name : NULL;
}

bool calls_have_callbacks(void)
{
    return atomic_load(&has_callbacks);
}

void calls_set_have_callbacks(bool has_them)
{
    atomic_store(&has_callbacks, has_them);
}

void calls_record_in(uint32_t generation)
{
    atomic_store(&recorded_generation, generation);
}

INLINE bool is_recorded(uint32_t generation)
{
    return is_recording(generation) &&
           generation == atomic_load_explicit(&recorded_generation, memory_order_relaxed);
}

bool calls_may_have_waited(uint32_t correlation)
{
    uint32_t latest = atomic_load(&waits[correlation % REMEMBERED_CALLS]);
    return !calls_have_callbacks() || (latest && counter_reached(latest, correlation));
}

// CUPTI leaves the symbol unset, not NULL, for other calls, and until the thread has a context.
static const char *symbol_of(const struct chosen_call *call, const struct cupti_call_data *data)
{
    return call->flags & CALL_RUNS_KERNEL && data->context ? data->symbol : NULL;
}

static void record_enter(uint32_t generation, const struct chosen_call *call,
                         const struct cupti_call_data *data)
{
    if (call->purpose == CALL_WAITS)
        atomic_store(&waits[data->correlation % REMEMBERED_CALLS], data->correlation);
    struct attributes attributes;
    attributes.present = 0;
    uint32_t stack = wants_backtraces(&session->settings) ? python_backtrace() : 0;
    if (stack)
        attributes_set(&attributes, ATTRIBUTE_STACK, stack);

    struct thread_state *self = &this_thread;
    struct writer *writer = thread_enter(self, generation, false);
    if (!writer)
        return;
    const char *symbol = symbol_of(call, data);
    uint32_t names[2] = {0};
    if (writer_ready_for_two(writer, generation, call->name, symbol, names)) {
        struct enter_body body = {
            .correlation = data->correlation, .symbol = names[1], .flags = call->flags};
        uint64_t head = record_head(RECORD_CALL_ENTER, writer_now(writer), names[0]);
        writer_add_attributes(writer, &attributes);
        writer_append(writer, head, &body, sizeof body);
    }
    thread_leave(self);
}

static void record_exit(uint32_t generation, uint32_t correlation, uint64_t result)
{
    struct thread_state *self = &this_thread;
    struct writer *writer = thread_enter(self, generation, true);
    if (!writer)
        return;
    if (writer_ready_for_end(writer, generation))
        writer_append(writer, record_head(RECORD_CALL_EXIT, writer_now(writer), correlation),
                      &result, sizeof result);
    thread_leave(self);
}

// Returns whether it is an outer call.
static bool open_call(const struct chosen_call *call, uint32_t correlation)
{
    struct open_calls *open = &open_calls;
    if (open->ring[open->top].call && open->ring[open->top].correlation == correlation)
        return false;
    open->top = (open->top + 1) % NESTING;
    open->ring[open->top] = (struct open_call){.correlation = correlation, .call = call};
    open->has_made_node = false;
    return true;
}

static bool close_call(const struct chosen_call *call, uint32_t correlation)
{
    struct open_calls *open = &open_calls;
    if (open->ring[open->top].call != call || open->ring[open->top].correlation != correlation)
        return false;
    open->ring[open->top].call = NULL;
    open->top = (open->top + NESTING - 1) % NESTING;
    return true;
}

SLOW_PATH static void follow_graphs(const struct chosen_call *call,
                                    const struct cupti_call_data *data, bool has_succeeded)
{
    AS_GUEST;
    const struct cupti_instantiate_parameters *made = data->parameters;
    const struct cupti_update_parameters *updated = data->parameters;
    const struct cupti_end_capture_parameters *ended = data->parameters;
    if (call->purpose == CALL_ENDS_CAPTURE)
        graph_origins_end_capture(has_succeeded && ended && ended->graph ? *ended->graph : NULL);
    else if (call->purpose == CALL_BEGINS_CAPTURE && has_succeeded)
        graph_origins_begin_capture();
    else if (!has_succeeded || !wants_backtraces(&session->settings))
        return;
    else if (call->purpose == CALL_INSTANTIATES && made->graph_exec)
        graph_origins_bind(*made->graph_exec, made->graph);
    else if (call->purpose == CALL_UPDATES_GRAPH)
        graph_origins_bind(updated->graph_exec, updated->graph);
    else if (call->purpose == CALL_GIVES_WORK)
        graph_origins_add(call->name, symbol_of(call, data));
}

SLOW_PATH static void make_room_for_other_tool(void)
{
    AS_GUEST;
    tracing_catch_up();
}

static void on_other_callback(uint32_t domain, uint32_t id, const void *data)
{
    // It comes inside the call, and on its thread. Nothing else tells whose stream is captured.
    if (domain == DOMAIN_RESOURCE && id == RESOURCE_NODE_CREATED)
        open_calls.has_made_node = true;
    if (domain != DOMAIN_DRIVER || ((const struct cupti_call_data *)data)->site != SITE_ENTER)
        return;
    if (id == CALL_PROFILER_START)
        trigger_enter(TRIGGER_PROFILER_API);
    else if (id == CALL_PROFILER_STOP)
        trigger_leave(TRIGGER_PROFILER_API);
}

INLINE bool was_captured(void)
{
    if (session->settings.asks_for_nodes)
        return open_calls.has_made_node;
    return unlikely(graph_origins_have_open_capture()) && graph_origins_is_capturing_thread();
}

void on_cuda_call(void *user, uint32_t domain, uint32_t id, const void *call_data)
{
    (void)user;
    const struct chosen_call *call = find_chosen_call(domain, id);
    if (unlikely(!call)) {
        on_other_callback(domain, id, call_data);
        return;
    }
    const struct cupti_call_data *data = call_data;
    uint32_t generation = session_generation();
    if (data->site == SITE_ENTER) {
        if (is_recording(generation))
            captures_see_call(generation, data->correlation);
        if (!open_call(call, data->correlation))
            return;
        if (call->purpose == CALL_GIVES_WORK && unlikely(cupti_clock_has_just_changed()))
            make_room_for_other_tool();
        if (is_recorded(generation))
            record_enter(generation, call, data);
        return;
    }
    if (!close_call(call, data->correlation))
        return;
    uint32_t result = data->result ? (uint32_t)*data->result : 0;
    bool is_captured = call->purpose == CALL_GIVES_WORK && result == 0 && was_captured();
    uint64_t marks = is_captured ? CALL_WAS_CAPTURED : 0;
    if (unlikely(call->purpose == CALL_ENDS_CAPTURE) && result == 0 &&
        !graph_origins_have_open_capture())
        marks = CALL_ENDS_UNSEEN_CAPTURE;
    if (is_recorded(generation))
        record_exit(generation, data->correlation, result | marks);
    if (likely(!is_captured && call->purpose < CALL_BEGINS_CAPTURE))
        return;
    follow_graphs(call, data, result == 0);
}
