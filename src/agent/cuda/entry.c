// The CUDA driver's way in, and the control thread that only a CUDA process gets.
#include "agent/cuda/activity.h"
#include "agent/cuda/calls.h"
#include "agent/cuda/tracing.h"
#include "agent/process.h"
#include "agent/session.h"
#include "agent/startup.h"
#include "agent/trigger.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

enum {
    EXIT_DRAIN_NS = SECOND,
    EXIT_WAIT_NS = 2 * SECOND,
    REGISTER_WAIT_NS = 2 * SECOND
};

static struct process_page *page;
static pid_t owner; // Forked children inherit the exit handler, but not CUDA or the thread.
static _Atomic uint32_t registered;

static void *control_thread(void *unused)
{
    prctl(PR_SET_NAME, "warpline");
    this_thread_is_guest = true;
    hold_life(page);
    futex_raise(&registered);
    for (;;) {
        uint32_t seen = atomic_load(&session->request);
        futex_wait(&session->request, seen, tracing_step());
    }
    return unused;
}

// Waits for `done`, which a raise of `word` may announce. The waits are counted, and not timed,
// since a job's own clock may stand still.
static void wait_for(bool (*done)(void), _Atomic uint32_t *word, int64_t limit_ns)
{
    enum {
        SLICE_NS = 10 * MILLISECOND
    };
    for (int64_t left = limit_ns; left > 0;) {
        uint32_t seen = atomic_load(word);
        if (done())
            return;
        futex_wait(word, seen, SLICE_NS);
        left -= atomic_load(word) == seen ? SLICE_NS : SLICE_NS / 100;
    }
}

static bool is_registered(void)
{
    return atomic_load(&registered);
}

static bool start_control_thread(void)
{
    // A new thread inherits the mask, and the job's signals must go to the job's threads.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int code = pthread_create(&thread, NULL, control_thread, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (code) {
        session_report(EVERY_GENERATION, "CUDA was not recorded: cannot start a thread: %s",
                       strerror(code));
        return false;
    }
    pthread_detach(thread);
    wait_for(is_registered, &registered, REGISTER_WAIT_NS);
    return true;
}

static void flush_at_exit(void)
{
    if (getpid() != owner)
        return;
    AS_GUEST;
    tracing_wind_down(EXIT_DRAIN_NS);
    if (tracing_is_drained())
        return;
    futex_raise(&session->request);
    wait_for(tracing_is_drained, &session->progress, EXIT_WAIT_NS);
}

static void reset_after_fork(void)
{
    AS_GUEST;
    calls_record_in(0);
    activity_reset_after_fork();
}

EXPORTED int InitializeInjection(void);

// Always reports success: whatever fails here, CUDA must start.
int InitializeInjection(void)
{
    AS_GUEST;
    static atomic_flag called = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&called) || !agent_start())
        return 1;
    enum drop why;
    page = process_attach(&why);
    if (!page) {
        session_report(EVERY_GENERATION, "CUDA was not recorded: %s",
                       why == DROP_SIZE_CAP          ? "the session had reached its size cap"
                       : why == DROP_NO_SPACE        ? "no space was left on the session's disk"
                       : why == DROP_FILE_SIZE_LIMIT ? "the job's file size limit is too low"
                                                     : "the session's folder cannot be written");
        return 1;
    }
    process_describe();
    owner = getpid();
    tracing_start(page, start_control_thread);
    trigger_set_follower(tracing_follow);
    after_fork(reset_after_fork);
    atexit(flush_at_exit);
    return 1;
}
