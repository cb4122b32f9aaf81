// CUPTI's activity API: which kinds are recorded, and with what clock and thread ids.
#include "internal.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#define SKEW_NS UINT64_C(100000000000000)

enum {
    MAX_DEVICES = 16
};

static _Atomic uint64_t kinds;
static _Atomic(timestamp_callback *) timestamps;
static atomic_bool timestamps_are_tools;
static atomic_bool system_thread_ids;
static _Atomic int64_t kernels_to_spoil;
static _Atomic enum spoiling spoiling;

static union record devices[MAX_DEVICES];
static size_t device_count, device_size;

bool activity_enabled(uint32_t kind)
{
    return kind < KIND_LIMIT && (kinds >> kind & 1);
}

uint64_t activity_timestamp(void)
{
    timestamp_callback *callback = timestamps;
    if (callback)
        return callback();
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

// The registered clock and CLOCK_MONOTONIC at one instant.
struct clock_pair {
    uint64_t ticks, ns;
};

static struct clock_pair read_both_clocks(void)
{
    enum {
        TIGHT_NS = 2000
    };
    for (uint64_t allowed = TIGHT_NS;; allowed *= 2) {
        uint64_t before = monotonic_ns();
        uint64_t ticks = activity_timestamp();
        uint64_t after = monotonic_ns();
        if (after - before <= allowed)
            return (struct clock_pair){ticks, before + (after - before) / 2};
    }
}

// PyTorch's clock counts cycles. Its rate is measured anew each time that its age has doubled.
uint64_t activity_to_timestamp(uint64_t time_ns)
{
    enum {
        FIRST_MEASURE_NS = 200000
    };
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static timestamp_callback *measured;
    static struct clock_pair first, last;
    static double rate;
    pthread_mutex_lock(&lock);
    if (measured != timestamps || !first.ns) {
        measured = timestamps;
        last = first = read_both_clocks();
        while (monotonic_ns() < first.ns + FIRST_MEASURE_NS)
            continue;
        rate = 0;
    }
    if (rate != 1 && monotonic_ns() - first.ns > 2 * (last.ns - first.ns)) {
        last = read_both_clocks();
        rate = (double)(last.ticks - first.ticks) / (double)(last.ns - first.ns);
        if (rate > 0.98 && rate < 1.02)
            rate = 1;
    }
    uint64_t ticks = last.ticks + (uint64_t)(int64_t)(rate * (double)(int64_t)(time_ns - last.ns));
    pthread_mutex_unlock(&lock);
    return ticks;
}

uint32_t activity_thread_id(void)
{
    static _Thread_local uint32_t system_id;
    if (!system_id)
        system_id = (uint32_t)gettid();
    return system_thread_ids ? system_id : (uint32_t)pthread_self();
}

void activity_submit(const union record *record, size_t size, uint64_t done_at)
{
    if (!activity_enabled(record->kind))
        return;
    union record spoilt;
    if (record->kind == KIND_KERNEL && kernels_to_spoil > 0 && kernels_to_spoil-- > 0) {
        spoilt.kernel = record->kernel;
        spoilt.kernel.end += SKEW_NS;
        if (spoiling == SPOIL_BOTH_LATE)
            spoilt.kernel.start += SKEW_NS;
        if (spoiling == SPOIL_BOTH_MISSING)
            spoilt.kernel.start = spoilt.kernel.end = 0;
        record = &spoilt;
    }
    buffers_append(record, size, done_at);
}

void activity_spoil(uint64_t kernels, enum spoiling how)
{
    spoiling = how;
    kernels_to_spoil = (int64_t)kernels;
}

int cuptiGetTimestamp(uint64_t *out)
{
    int result = admit(__func__);
    if (!result)
        *out = activity_timestamp();
    return result;
}

#if STANDIN_MAJOR >= 13
// NOLINTNEXTLINE(readability-non-const-parameter): the signature is CUPTI's.
int cuptiActivityGetEnabledKinds(void *subscriber, uint32_t *out, uint32_t *room, uint32_t *count)
{
    int result = admit(__func__);
    if (result)
        return result;
    if (subscriber || !count || (out && !room))
        return CUPTI_INVALID_PARAMETER;
    *count = 0;
    for (uint64_t left = kinds; left; left &= left - 1, ++*count)
        if (out && *count < *room)
            out[*count] = (uint32_t)__builtin_ctzll(left);
    return CUPTI_OK;
}
#endif

void activity_add_device(const union record *record, size_t size)
{
    if (device_count < MAX_DEVICES)
        devices[device_count++] = *record;
    device_size = size;
}

void activity_announce_devices(void)
{
    for (size_t i = 0; i < device_count; i++)
        activity_submit(&devices[i], device_size, WORK_DONE);
}

void activity_state(struct standin_state *out)
{
    out->kinds = kinds;
}

int cuptiSetThreadIdType(uint32_t type)
{
    int result = admit(__func__);
    if (!result)
        system_thread_ids = type == THREAD_ID_SYSTEM;
    return result;
}

int cuptiActivityRegisterTimestampCallback(timestamp_callback *callback)
{
    int result = admit(__func__);
    if (result)
        return result;
    if (!callback)
        return CUPTI_INVALID_PARAMETER;
    static _Atomic uint64_t repeats;
    bool is_tool = acting_as_tool();
    if (timestamps == callback && !is_tool)
        activity_spoil(++repeats, SPOIL_BOTH_MISSING);
    timestamps = callback;
    timestamps_are_tools = is_tool;
    return CUPTI_OK;
}

static void check_enabling(uint32_t kind)
{
    if (kind == KIND_SERIAL_KERNEL)
        forbid("the KERNEL kind serialises the job's kernels");
    if (kind == KIND_GRAPH && !activity_enabled(kind) && current_phase() == PHASE_RUNNING)
        forbid("GRAPH_TRACE enabled after InitializeInjection");
    if (!system_thread_ids)
        forbid("kind %u enabled before cuptiSetThreadIdType", kind);
    if (!timestamps || timestamps_are_tools)
        forbid("kind %u enabled before cuptiActivityRegisterTimestampCallback", kind);
    if (!buffers_registered())
        forbid("kind %u enabled before cuptiActivityRegisterCallbacks", kind);
}

static int enable(uint32_t kind)
{
    if (kind == 0 || kind >= KIND_LIMIT)
        return CUPTI_INVALID_KIND;
    if (!acting_as_tool())
        check_enabling(kind);
    static atomic_flag once = ATOMIC_FLAG_INIT;
    add_exit_handler(&once);
    kinds |= (uint64_t)1 << kind;
    return CUPTI_OK;
}

int cuptiActivityEnable(uint32_t kind)
{
    int result = admit(__func__);
    return result ? result : enable(kind);
}

int cuptiActivityEnableAndDump(uint32_t kind)
{
    int result = admit(__func__);
    if (result)
        return result;
    if (kind != KIND_DEVICE && kind != KIND_CONTEXT)
        return CUPTI_INVALID_KIND;
    result = enable(kind);
    // During cuInit there are no devices yet. They are announced when it ends.
    if (!result && kind == KIND_DEVICE && current_phase() == PHASE_RUNNING)
        activity_announce_devices();
    return result;
}

int cuptiActivityDisable(uint32_t kind)
{
    int result = admit(__func__);
    if (result)
        return result;
    if (kind == 0 || kind >= KIND_LIMIT)
        return CUPTI_INVALID_KIND;
    if (kind == KIND_GRAPH && activity_enabled(kind))
        forbid("GRAPH_TRACE switched off");
    kinds &= ~((uint64_t)1 << kind);
    return CUPTI_OK;
}
