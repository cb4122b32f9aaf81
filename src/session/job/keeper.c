#include "session/job/keeper.h"

#include "base/file.h"
#include "session/capture.h"
#include "session/conductor.h"
#include "session/identity.h"
#include "session/job/descriptors.h"
#include "session/members.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

struct keeper {
    struct session session;
    struct conductor conductor;
    struct job_entry *entry;
    bool waits_for_all;
};

static void await_exit(struct process_identity process)
{
    while (!identity_wait(process, deadline_after(60 * SECONDS)))
        ;
}

static void *watch_job(void *context)
{
    struct keeper *keeper = context;
    await_exit(keeper->entry->job);
    // A launcher may end once it has started the real work.
    while (keeper->waits_for_all) {
        CLEANUP(free_pointer) member_list members = {0};
        find_members(&keeper->session, &members);
        if (!members.count)
            break;
        await_exit(members.items[0]);
    }
    conductor_dismiss(&keeper->conductor);
    return NULL;
}

static bool has_another_keeper(const struct session *session)
{
    for (size_t i = 0; i < LEDGER_JOB_COUNT; i++)
        if (session_has_live(session, session->ledger->jobs[i].keeper))
            return true;
    return false;
}

// Nobody hears where the trace went, so the session stays as a receipt for `stop` or `recover`.
static struct error *end_session(struct keeper *keeper)
{
    struct session *session = &keeper->session;
    LOCK_SESSION(session);
    struct ledger *ledger = session->ledger;
    *keeper->entry = (struct job_entry){0};
    bool is_recording_on =
        is_recording(control_state(session->control).generation) || capture_is_planned(session);
    if (has_another_keeper(session) || (ledger->plan.outlives_job && is_recording_on))
        return NULL;
    TRY(conclude_captures(session));
    if (ledger->output_unclaimed && !ledger->leaves_no_receipt)
        ledger->phase = PHASE_UNCLAIMED;
    else
        session_remove(session);
    return NULL;
}

// A forked child shares its parent's locks, so it opens the session anew.
static void move_out(struct keeper *keeper, const struct session *inherited,
                     const struct job_entry *entry, int lifeline)
{
    prctl(PR_SET_NAME, "warpline-keeper");
    // A scheduler's SIGTERM to the whole job must leave the keeper time to pack.
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    close_other_descriptors(lifeline);
    replace_with_null(STDIN_FILENO);
    replace_with_null(STDOUT_FILENO);
    if (lifeline < 0)
        replace_with_null(STDERR_FILENO);
    struct error *err = session_open(&keeper->session, inherited->path.bytes);
    if (err || keeper->session.ledger->id != inherited->ledger->id)
        _exit(1);
    keeper->session.listener = inherited->listener;
    keeper->conductor.session = &keeper->session;
    keeper->entry = &keeper->session.ledger->jobs[entry - inherited->ledger->jobs];
    session_attend(&keeper->session);
}

static _Noreturn void keep(struct keeper *keeper)
{
    pthread_t watcher;
    if (pthread_create(&watcher, NULL, watch_job, keeper) != 0)
        watch_job(keeper);
    conductor_run(&keeper->conductor);
    struct error *err = keeper->session.ledger->phase == PHASE_OPEN ? end_session(keeper) : NULL;
    if (err && err->system_code != ENOENT)
        keeper->session.listener->say("%s", err->message);
    _exit(0);
}

static bool orphans_come_back(void)
{
    int is_subreaper = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
    return is_subreaper || getpid() == 1;
}

static _Noreturn void keep_launched_job(const struct session *session, struct job_entry *entry)
{
    struct keeper keeper = {.waits_for_all = true};
    move_out(&keeper, session, entry, -1);
    keep(&keeper);
}

struct error *keeper_start(struct session *session, struct job_entry *entry)
{
    entry->keeper = (struct process_identity){0};
    // Where the keeper cannot help being the job's child, it is one that wait() does not see.
    bool stays_child = orphans_come_back();
    int child = stays_child ? (int)syscall(SYS_clone, 0, 0, 0, 0, 0) : fork();
    if (child < 0)
        return error_system(errno, "cannot start a process");
    if (child == 0) {
        setsid();
        int grandchild = stays_child ? 0 : fork();
        if (grandchild == 0)
            keep_launched_job(session, entry);
        entry->keeper = identity_of(grandchild);
        _exit(0);
    }
    if (stays_child)
        entry->keeper = identity_of(child);
    else
        while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
            ;
    return entry->keeper.pid > 0 ? NULL : error_system(EAGAIN, "cannot start a process");
}

// Standard error is kept while `profile`, which holds it too, is alive, for one last message.
static _Noreturn void stand_by(const struct session *session, struct job_entry *entry, int lifeline)
{
    char byte = 0;
    setsid();
    send(lifeline, &byte, 1, MSG_NOSIGNAL);
    struct keeper keeper = {0};
    move_out(&keeper, session, entry, lifeline);
    while (read(lifeline, &byte, 1) < 0 && errno == EINTR)
        ;
    if (keeper.session.ledger->phase == PHASE_OPEN)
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
    poll(&(struct pollfd){ends[0], POLLIN}, 1, 1000);
    return NULL;
}

void keeper_dismiss(struct standby_keeper *keeper)
{
    if (!keeper->pid)
        return;
    // It may have died and been reaped, and its id be another's.
    if (waitpid(keeper->pid, NULL, WNOHANG) == 0) {
        kill(keeper->pid, SIGKILL);
        waitpid(keeper->pid, NULL, 0);
    }
    close(keeper->lifeline);
    keeper->pid = 0;
}
