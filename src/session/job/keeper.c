#include "session/job/keeper.h"

#include "base/file.h"
#include "base/spawn.h"
#include "session/capture.h"
#include "session/identity.h"
#include "session/job/descriptors.h"
#include "session/job/detach.h"
#include "session/members.h"
#include "session/scheduler.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

struct keeper {
    struct session session;
    struct scheduler scheduler;
    struct job_entry *entry;
    bool waits_for_all;
};

static void await_exit(struct process_identity process)
{
    while (!identity_wait(process, deadline_after(60 * SECONDS)))
        ;
}

void await_job(const struct session *session, struct process_identity job, bool waits_for_all)
{
    await_exit(job);
    // A launcher may end once it has started the real work.
    while (waits_for_all) {
        CLEANUP(free_pointer) member_list members = {0};
        find_members(session, &members);
        if (!members.count)
            break;
        await_exit(members.items[0]);
    }
}

static void *watch_job(void *context)
{
    struct keeper *keeper = context;
    await_job(&keeper->session, keeper->entry->job, keeper->waits_for_all);
    scheduler_stop(&keeper->scheduler);
    return NULL;
}

// Nobody hears where the trace went, so the session stays as a receipt for `stop` or `recover`.
static struct error *end_session(struct keeper *keeper)
{
    struct session *session = &keeper->session;
    LOCK_SESSION(session);
    struct session_state *state = session->state;
    *keeper->entry = (struct job_entry){0};
    bool is_recording_on = session_is_recording(session) || capture_is_planned(session);
    if (session_has_live_keeper(session) || (state->plan.outlives_job && is_recording_on))
        return NULL;
    TRY(conclude_captures(session));
    if (state->output_unclaimed && !state->leaves_no_receipt)
        session_keep_as_receipt(session);
    else
        session_remove(session);
    return NULL;
}

struct keeper_start {
    const struct session *session;
    const struct job_entry *entry;
};

static void become_keeper(struct keeper *keeper, struct keeper_start start, int lifeline)
{
    prctl(PR_SET_NAME, "warpline-keeper");
    move_out(start.session, lifeline, &keeper->session);
    keeper->scheduler.session = &keeper->session;
    keeper->entry = &keeper->session.state->jobs[start.entry - start.session->state->jobs];
    session_attend(&keeper->session);
}

static _Noreturn void keep(struct keeper *keeper)
{
    pthread_t watcher;
    if (pthread_create(&watcher, NULL, watch_job, keeper) != 0)
        watch_job(keeper);
    scheduler_run(&keeper->scheduler);
    struct error *err = keeper->session.state->phase == PHASE_OPEN ? end_session(keeper) : NULL;
    if (err && err->kind != ERROR_NOT_FOUND)
        keeper->session.listener->say("%s", err->message);
    _exit(0);
}

static void keep_launched_job(void *start)
{
    struct keeper keeper = {.waits_for_all = true};
    replace_with_null(STDERR_FILENO);
    become_keeper(&keeper, *(struct keeper_start *)start, -1);
    keep(&keeper);
}

struct error *keeper_start(struct session *session, struct job_entry *entry)
{
    return start_detached(keep_launched_job, &(struct keeper_start){session, entry},
                          &entry->keeper);
}

// Standard error is kept while `profile`, which holds it too, is alive, for one last message.
static _Noreturn void stand_by(const struct session *session, struct job_entry *entry, int lifeline)
{
    char byte = 0;
    setsid();
    send(lifeline, &byte, 1, MSG_NOSIGNAL);
    struct keeper keeper = {0};
    become_keeper(&keeper, (struct keeper_start){session, entry}, lifeline);
    while (read(lifeline, &byte, 1) < 0 && errno == EINTR)
        ;
    if (keeper.session.state->phase == PHASE_OPEN)
        session->listener->say("warpline was killed. The trace is written when the job has ended; "
                               "`warpline recover %s` then says where",
                               session->name);
    replace_with_null(STDERR_FILENO);
    keep(&keeper);
}

struct error *keeper_stand_by(struct session *session, struct job_entry *entry,
                              struct standby_keeper *keeper)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_system(errno, "cannot make a socket");
    int child = fork();
    int code = errno;
    if (child == 0)
        stand_by(session, entry, ends[1]);
    close(ends[1]);
    if (child < 0) {
        close(ends[0]);
        return error_system(code, "cannot start a process");
    }
    *keeper = (struct standby_keeper){child, ends[0]};
    entry->keeper = identity_of(child);
    // It must have left the process group before the job starts.
    poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, 1000);
    return NULL;
}

void keeper_dismiss(struct standby_keeper *keeper)
{
    if (!keeper->pid)
        return;
    child_kill(keeper->pid);
    close(keeper->lifeline);
    keeper->pid = 0;
}
