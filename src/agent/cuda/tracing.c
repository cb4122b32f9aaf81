#include "agent/cuda/tracing.h"

#include "agent/cuda/activity.h"
#include "agent/cuda/buffers.h"
#include "agent/cuda/calls.h"
#include "agent/cuda/captures.h"
#include "agent/cuda/library.h"
#include "agent/cuda/subscription.h"
#include "agent/process.h"
#include "agent/session.h"

enum {
    // Bounds what SIGKILL or _exit() can lose.
    FLUSH_EVERY_NS = 100 * MILLISECOND,
    DRAIN_EVERY_NS = MILLISECOND,
    IDLE_NS = SECOND,
    LOCK_SECONDS = 2,
};

// Guards all below. Never held during a flush, so a job's thread does not wait for one.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct process_page *page;
static uint32_t active_generation; // 0 while activity is off.
static uint32_t tried_generation;
static bool tried_trigger;
static struct drain {
    uint32_t generation; // 0 if none is under way.
    uint64_t last_buffer;
    int64_t deadline_ns;
} drain;
static uint64_t given_up_buffer; // Nobody waits for buffers up to this one.
static int64_t next_flush_ns;
static _Atomic int64_t exit_deadline_ns; // 0 until the process exits.

static void deactivate(void)
{
    calls_record_in(0);
    subscription_stop_activity();
    drain = (struct drain){active_generation, buffers_handed_out(),
                           clock_read_ns() + atomic_load(&session->drain_ns)};
    active_generation = 0;
}

static void activate(uint32_t generation, bool at_load)
{
    tried_generation = generation;
    if (!process_is_chosen() || !subscription_take(page, generation, at_load))
        return;
    captures_begin(generation);
    if (!subscription_start_activity(generation))
        return;
    active_generation = generation;
    if (!drain.generation) // It owes nothing to the captures that it sat out.
        atomic_store(&page->drained_generation, generation - 1);
    atomic_store(&page->activated_generation, generation);
    calls_record_in(generation);
}

static void follow(bool at_load)
{
    bool exiting = atomic_load(&exit_deadline_ns) != 0;
    bool traces_cuda = session->settings.sources & SOURCE_CUDA;
    uint32_t generation = control_state(session).generation;
    uint32_t wanted = is_recording(generation) && traces_cuda && !exiting ? generation : 0;
    if (active_generation && active_generation != wanted)
        deactivate();

    bool armed = !exiting && control_is_armed(session, TRIGGER_PROFILER_API);
    if ((armed && !tried_trigger) || (at_load && traces_cuda && session->settings.whole_graphs))
        subscription_take(page, generation | 1, at_load);
    tried_trigger = armed;
    if (wanted && tried_generation != wanted)
        activate(wanted, at_load);
}

void tracing_start(struct process_page *own_page, bool (*start_control_thread)(void))
{
    pthread_mutex_lock(&lock);
    page = own_page;
    // The thread registers as alive before the generation is read here, and `start` raises the
    // generation before it looks for live processes. So one of the two sees the other.
    if (start_control_thread())
        follow(true);
    pthread_mutex_unlock(&lock);
}

void tracing_follow(void)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += LOCK_SECONDS;
    if (pthread_mutex_timedlock(&lock, &deadline) != 0)
        return; // The control thread will follow, a little late.
    follow(false);
    pthread_mutex_unlock(&lock);
}

static void flush_unlocked(uint32_t flags)
{
    uint32_t generation = drain.generation ? drain.generation : active_generation;
    pthread_mutex_unlock(&lock);
    cupti_check_delivery(cupti.flush(flags), "cuptiActivityFlushAll", generation);
    activity_count_dropped(NULL, 0);
    pthread_mutex_lock(&lock);
    next_flush_ns = clock_read_ns() + FLUSH_EVERY_NS;
}

static void continue_drain(void)
{
    struct drain begun = drain;
    flush_unlocked(FLUSH_GENTLY);
    if (drain.generation != begun.generation)
        return;
    // The flush itself may have asked for a buffer. Those of a later capture need no waiting for.
    if (!active_generation)
        drain.last_buffer = begun.last_buffer = buffers_handed_out();
    if (!buffers_are_back(given_up_buffer, begun.last_buffer)) {
        int64_t now = clock_read_ns();
        int64_t exit_deadline = atomic_load(&exit_deadline_ns);
        if (now < begun.deadline_ns && (!exit_deadline || now < exit_deadline))
            return;
        // Force destroys the times of all work in flight, so it is the last resort, and is never
        // used while a later capture runs.
        if (!active_generation)
            flush_unlocked(FLUSH_BY_FORCE);
        if (!buffers_are_back(given_up_buffer, begun.last_buffer))
            session_report(begun.generation,
                           "some GPU work is missing: CUPTI did not give its buffers back in time. "
                           "The work is still running, or another tool has taken the buffers");
        given_up_buffer = begun.last_buffer;
    }
    captures_retire(begun.generation);
    if (drain.generation == begun.generation)
        drain.generation = 0;
    process_describe();
    bool next_is_on = active_generation && !drain.generation;
    atomic_store(&page->drained_generation, next_is_on ? active_generation - 1 : begun.generation);
}

int64_t tracing_step(void)
{
    uint32_t request = atomic_load(&session->request);
    pthread_mutex_lock(&lock);
    // A request that changes nothing is a snapshot's, which wants what CUPTI holds.
    if (active_generation == control_state(session).generation && active_generation &&
        atomic_load(&page->followed_request) != request)
        flush_unlocked(FLUSH_GENTLY);
    follow(false);
    bool progressed = atomic_exchange(&page->followed_request, request) != request;
    if (drain.generation) {
        continue_drain();
        progressed |= !drain.generation;
    } else if (active_generation && clock_read_ns() >= next_flush_ns) {
        flush_unlocked(FLUSH_GENTLY);
    }
    if (!drain.generation && !active_generation && !tried_trigger &&
        !atomic_load(&exit_deadline_ns))
        subscription_release();
    int64_t until_flush = next_flush_ns - clock_read_ns();
    int64_t wait = drain.generation    ? DRAIN_EVERY_NS
                   : active_generation ? (until_flush > 0 ? until_flush : 0)
                                       : IDLE_NS;
    pthread_mutex_unlock(&lock);
    if (progressed)
        futex_raise(&session->progress);
    return wait;
}

void tracing_wind_down(int64_t drain_ns)
{
    atomic_store(&exit_deadline_ns, clock_read_ns() + drain_ns);
}

bool tracing_is_drained(void)
{
    return atomic_load(&page->drained_generation) >= atomic_load(&page->activated_generation);
}
