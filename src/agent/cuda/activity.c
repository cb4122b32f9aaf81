#include "agent/cuda/activity.h"

#include "agent/cuda/calls.h"
#include "agent/cuda/captures.h"
#include "agent/cuda/kernel_records.h"
#include "agent/cuda/library.h"
#include "agent/notes.h"

// A time this far outside the life of the process is on another clock.
#define CLOCK_SLACK_NS (INT64_C(600) * SECOND)

enum {
    COPY_ON_DEVICE = 8,
    ODD_TIMES_OF_ANOTHER_CLOCK = 32, // In a row.
    LOCK_SECONDS = 2,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // Guards the plain variables.
// One buffer can mix two captures, and a writer that alternated would open a chunk for each record.
static struct writer writers[2];
static uint32_t version;
static int64_t attached_ns;
static bool began_late;
static bool follows_a_capture;
static uint32_t deliveries;
static atomic_bool expects_unfinished;
static _Atomic uint32_t odd_times_in_a_row;

// What holds while one buffer is stored.
struct delivery {
    uint32_t number;
    uint32_t sole_owner; // The one capture that can have records in it, or 0.
    bool is_ours;
    uint64_t earliest_ns;
    uint64_t span_ns;
    uint64_t latest_end_ns;
    uint32_t odd_times_in_a_row;
    const struct cupti_memcpy *last_copy;
};

// Returns 0 if the record belongs to no capture.
INLINE uint32_t find_owner(const struct delivery *delivery, uint32_t correlation, bool always_on)
{
    return likely(delivery->sole_owner && !always_on)
               ? delivery->sole_owner
               : captures_find_owner(correlation, always_on || !delivery->is_ours);
}

INLINE struct writer *writer_of(uint32_t generation)
{
    return &writers[generation / 2 % 2];
}

static void store(uint32_t generation, enum record_type type, uint32_t argument, const char *text,
                  const void *body, size_t size)
{
    if (generation && writer_ready(writer_of(generation), generation, text, &argument))
        writer_append(writer_of(generation), record_head(type, 0, argument), body, size);
}

// Returns whether work with such times is kept, as unfinished.
SLOW_PATH static bool take_untimed(struct delivery *delivery, uint32_t generation,
                                   struct cupti_times times)
{
    if (atomic_load(&expects_unfinished) && (!times.start || times.end < times.start))
        return true;
    session_count_drops(generation, DROP_UNTIMED, 1);
    delivery->odd_times_in_a_row += times.start && times.end >= times.start;
    return false;
}

// Returns the capture that keeps the work, or 0.
INLINE uint32_t admit_work(struct delivery *delivery, struct cupti_times times,
                           uint32_t correlation, bool always_on)
{
    uint32_t generation = find_owner(delivery, correlation, always_on);
    // Either time alone may be far off.
    bool is_timed = times.start - delivery->earliest_ns <= delivery->span_ns && times.start &&
                    times.end - delivery->earliest_ns <= delivery->span_ns &&
                    times.end >= times.start;
    if (unlikely(!is_timed))
        return generation && take_untimed(delivery, generation, times) ? generation : 0;
    delivery->odd_times_in_a_row = 0;
    if (times.end > delivery->latest_end_ns)
        delivery->latest_end_ns = times.end;
    return generation;
}

// After a first capture, CUPTI may give a graph's work the id of some earlier call.
static uint32_t check_graph_correlation(uint32_t generation, uint32_t correlation)
{
    if (!follows_a_capture || version >= CUPTI_13_1_1_VERSION || !calls_have_callbacks() ||
        captures_find_owner(correlation, true))
        return correlation;
    static uint32_t reported;
    if (reported != generation)
        session_report(generation, "some work in graphs is not joined to its launch: CUPTI before "
                                   "13.1 Update 1 can confuse the two after a first capture");
    reported = generation;
    return 0;
}

INLINE struct gpu_body gpu_body_of(uint32_t generation, struct cupti_times times,
                                   struct cupti_place place, uint32_t correlation, uint32_t graph,
                                   uint64_t graph_node)
{
    return (struct gpu_body){
        .start_ns = (int64_t)times.start,
        .end_ns = (int64_t)times.end,
        .graph_node = graph_node,
        .graph = graph,
        .correlation =
            graph && generation ? check_graph_correlation(generation, correlation) : correlation,
        .stream = place.stream,
        .device = (uint16_t)place.device,
        .context = (uint16_t)place.context,
    };
}

#define GPU_BODY_OF(generation, record, times)                                              \
    gpu_body_of(generation, times, (record)->place, (record)->correlation, (record)->graph, \
                (record)->graph_node)

INLINE void store_kernel(struct delivery *delivery, const struct cupti_kernel *kernel)
{
    uint32_t generation = admit_work(delivery, kernel->times, kernel->correlation, false);
    if (unlikely(!generation))
        return;
    uint32_t correlation = kernel->graph ? check_graph_correlation(generation, kernel->correlation)
                                         : kernel->correlation;
    struct writer *writer = writer_of(generation);
    if (unlikely(!append_same_kernel(writer, generation, kernel, correlation, delivery->number)))
        append_whole_kernel(writer, generation, kernel,
                            GPU_BODY_OF(generation, kernel, kernel->times), delivery->number);
}

static struct memory_body copy_body_of(const struct cupti_copy_head *head, struct gpu_body gpu)
{
    return (struct memory_body){
        .gpu = gpu,
        .bytes = head->bytes,
        .source_device = gpu.device,
        .target_device = gpu.device,
        .copy_kind = head->copy_kind,
        .source_kind = head->source_kind,
        .target_kind = head->target_kind,
    };
}

// In a graph that was built before CUPTI started, one copy can come as two, each of the whole size.
// Two true copies look the same, so both are kept.
static bool may_be_same_copy(const struct cupti_memcpy *earlier, const struct cupti_memcpy *copy)
{
    return began_late && earlier && copy->graph && copy->head.copy_kind == COPY_ON_DEVICE &&
           earlier->correlation == copy->correlation && earlier->head.bytes == copy->head.bytes &&
           copy->graph_node - earlier->graph_node <= 1;
}

static void store_copy(struct delivery *delivery, const struct cupti_memcpy *copy)
{
    uint32_t generation = admit_work(delivery, copy->head.times, copy->correlation, false);
    struct memory_body body =
        copy_body_of(&copy->head, GPU_BODY_OF(generation, copy, copy->head.times));
    if (version >= CUPTI_12_8_VERSION && copy->copy_count > 1)
        body.value = (uint32_t)copy->copy_count;
    store(generation, RECORD_MEMCPY, 0, NULL, &body, sizeof body);
    static uint32_t reported;
    if (generation && reported != generation && may_be_same_copy(delivery->last_copy, copy)) {
        session_report(generation, "bytes copied inside graphs may be counted twice: in a graph "
                                   "built before the capture, CUPTI can report one copy as two");
        reported = generation;
    }
    delivery->last_copy = copy;
}

static void store_peer_copy(struct delivery *delivery, const struct cupti_peer_memcpy *copy)
{
    uint32_t generation = admit_work(delivery, copy->head.times, copy->correlation, false);
    struct memory_body body =
        copy_body_of(&copy->head, GPU_BODY_OF(generation, copy, copy->head.times));
    body.source_device = (uint16_t)copy->source_device;
    body.target_device = (uint16_t)copy->target_device;
    store(generation, RECORD_MEMCPY, 0, NULL, &body, sizeof body);
}

static void store_memset(struct delivery *delivery, const struct cupti_memset *set)
{
    uint32_t generation = admit_work(delivery, set->times, set->correlation, false);
    struct memory_body body = {.gpu = GPU_BODY_OF(generation, set, set->times),
                               .bytes = set->bytes,
                               .value = set->value,
                               .target_kind = set->memory_kind};
    store(generation, RECORD_MEMSET, 0, NULL, &body, sizeof body);
}

static void store_graph(struct delivery *delivery, const struct cupti_graph *graph)
{
    uint32_t generation = admit_work(delivery, graph->times, graph->correlation, true);
    struct cupti_place place = {graph->device, graph->context, graph->stream};
    struct gpu_body body =
        gpu_body_of(generation, graph->times, place, graph->correlation, graph->graph, 0);
    store(generation, RECORD_GRAPH, 0, NULL, &body, sizeof body);
}

// Calls arrive this way only under --cupti-takeover.
static void store_call(const struct delivery *delivery, const struct cupti_call *call)
{
    struct call_body body = {.start_ns = (int64_t)call->times.start,
                             .end_ns = (int64_t)call->times.end,
                             .thread = call->thread,
                             .correlation = call->correlation,
                             .result = call->result};
    const char *name = calls_describe(call->kind == KIND_DRIVER ? DOMAIN_DRIVER : DOMAIN_RUNTIME,
                                      call->id, &body.flags);
    if (name && !calls_have_callbacks())
        store(find_owner(delivery, call->correlation, false), RECORD_WHOLE_CALL, 0, name, &body,
              sizeof body);
}

// CUPTI also reports each poll of an event or a stream, which waits for nothing.
static void store_synchronization(const struct delivery *delivery,
                                  const struct cupti_synchronization *sync)
{
    struct sync_body body = {.start_ns = (int64_t)sync->times.start,
                             .end_ns = (int64_t)sync->times.end,
                             .event_use = version >= CUPTI_12_8_VERSION ? sync->event_use : 0,
                             .correlation = sync->correlation,
                             .context = sync->context,
                             .stream = sync->stream,
                             .event = sync->event};
    if (calls_may_have_waited(sync->correlation) &&
        sync->times.start - delivery->earliest_ns <= delivery->span_ns)
        store(find_owner(delivery, sync->correlation, false), RECORD_SYNC, sync->type, NULL, &body,
              sizeof body);
}

static void store_event(const struct delivery *delivery, const struct cupti_event *event)
{
    struct sync_body body = {.event_use = version >= CUPTI_12_8_VERSION ? event->event_use : 0,
                             .correlation = event->correlation,
                             .context = event->context,
                             .stream = event->stream,
                             .event = event->event};
    store(find_owner(delivery, event->correlation, false), RECORD_SYNC, SYNC_EVENT_RECORD, NULL,
          &body, sizeof body);
}

static void store_allocation(const struct delivery *delivery,
                             const struct cupti_allocation *allocation)
{
    struct allocation_body body = {
        .ns = (int64_t)allocation->time,
        .address = allocation->address,
        .bytes = allocation->operation == ALLOCATION_MADE ? allocation->bytes : 0,
        .device = allocation->device};
    if (allocation->memory_kind >= FIRST_DEVICE_MEMORY)
        store(find_owner(delivery, allocation->correlation, false), RECORD_ALLOCATION, 0, NULL,
              &body, sizeof body);
}

static void note_device(const struct cupti_device *device)
{
    struct device_body body = {.memory_bytes = device->memory_bytes,
                               .id = device->id,
                               .multiprocessors = device->multiprocessors,
                               .compute_major = device->compute_major,
                               .compute_minor = device->compute_minor};
    memcpy(body.uuid, device->uuid, sizeof body.uuid);
    note(RECORD_DEVICE, device->name, &body, sizeof body);
}

__attribute__((noinline)) static void store_other(struct delivery *delivery, const void *record)
{
    switch (*(const uint32_t *)record) {
    case KIND_MEMCPY:
        store_copy(delivery, record);
        break;
    case KIND_PEER_MEMCPY:
        store_peer_copy(delivery, record);
        break;
    case KIND_MEMSET:
        store_memset(delivery, record);
        break;
    case KIND_GRAPH:
        store_graph(delivery, record);
        break;
    case KIND_DRIVER:
    case KIND_RUNTIME:
        store_call(delivery, record);
        break;
    case KIND_SYNCHRONIZATION:
        store_synchronization(delivery, record);
        break;
    case KIND_EVENT:
        store_event(delivery, record);
        break;
    case KIND_ALLOCATION:
        store_allocation(delivery, record);
        break;
    case KIND_DEVICE:
        note_device(record);
        break;
    default: // Another tool enabled it.
        break;
    }
}

// Between captures, it is the last one that is being drained.
static uint32_t latest_capture(void)
{
    uint32_t generation = session_generation();
    return generation ? (generation - 1) | 1 : 1;
}

// CUPTI may deliver on a thread of the job, while another delivery is stuck on a slow disk.
static bool lock_in_time(void)
{
    if (pthread_mutex_trylock(&lock) == 0)
        return true;
    struct timespec deadline;
    syscall(SYS_clock_gettime, CLOCK_REALTIME, &deadline);
    deadline.tv_sec += LOCK_SECONDS;
    return pthread_mutex_timedlock(&lock, &deadline) == 0;
}

static void drop_buffer(uint8_t *buffer, size_t used)
{
    uint64_t count = 0;
    for (void *record = NULL; used && cupti.next_record(buffer, used, &record) == CUPTI_OK;)
        count++;
    session_count_drops(latest_capture(), DROP_SPOOL_FAILED, count);
}

void activity_store_buffer(uint8_t *buffer, size_t used, bool is_ours)
{
    if (!lock_in_time()) {
        drop_buffer(buffer, used);
        return;
    }
    int64_t earliest_ns = attached_ns - CLOCK_SLACK_NS;
    struct delivery delivery = {
        .number = ++deliveries,
        .sole_owner = is_ours ? captures_sole_owner() : 0,
        .is_ours = is_ours,
        .odd_times_in_a_row = atomic_load(&odd_times_in_a_row),
        .earliest_ns = (uint64_t)earliest_ns,
        .span_ns = (uint64_t)(clock_read_ns() + CLOCK_SLACK_NS - earliest_ns),
    };
    void *record = NULL;
    int result = used ? cupti.next_record(buffer, used, &record) : CUPTI_END_OF_BUFFER;
    for (; result == CUPTI_OK; result = cupti.next_record(buffer, used, &record)) {
        for (size_t line = 0; line < 4; line++) // A kernel's record spans four.
            __builtin_prefetch((const char *)record + 2048 + 64 * line);
        if (likely(*(const uint32_t *)record == KIND_CONCURRENT_KERNEL))
            store_kernel(&delivery, record);
        else
            store_other(&delivery, record);
    }
    atomic_store(&odd_times_in_a_row, delivery.odd_times_in_a_row);
    if ((int64_t)delivery.latest_end_ns > atomic_load(&session->gpu_progress_ns))
        atomic_store(&session->gpu_progress_ns, (int64_t)delivery.latest_end_ns);
    pthread_mutex_unlock(&lock);
    if (result != CUPTI_END_OF_BUFFER)
        cupti_check_delivery(result, "cuptiActivityGetNextRecord", latest_capture());
}

static void count_dropped(const struct cupti_functions *functions, void *context, uint32_t stream)
{
    size_t dropped = 0;
    int result = functions->count_dropped(context, stream, &dropped);
    cupti_check_delivery(result, "cuptiActivityGetNumDroppedRecords", latest_capture());
    if (result == CUPTI_OK && dropped)
        session_count_drops(latest_capture(), DROP_BY_CUPTI, dropped);
}

void activity_count_dropped(void *context, uint32_t stream)
{
    count_dropped(&cupti, context, stream);
}

void activity_begin(const struct process_page *page, bool at_load)
{
    pthread_mutex_lock(&lock);
    follows_a_capture = version != 0;
    began_late = !at_load;
    version = page->cupti_version;
    attached_ns = page->attached_ns;
    pthread_mutex_unlock(&lock);
}

void activity_flush(uint32_t flags, uint32_t generation)
{
    atomic_store(&expects_unfinished, flags == FLUSH_BY_FORCE);
    cupti_check_delivery(cupti_open()->flush(flags), "cuptiActivityFlushAll", generation);
    atomic_store(&expects_unfinished, false);
    count_dropped(cupti_open(), NULL, 0);
}

bool activity_is_on_another_clock(void)
{
    if (atomic_load(&odd_times_in_a_row) < ODD_TIMES_OF_ANOTHER_CLOCK)
        return false;
    atomic_store(&odd_times_in_a_row, 0);
    return true;
}

void activity_reset_after_fork(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    for (size_t i = 0; i < 2; i++)
        writer_reset_after_fork(&writers[i]);
}
