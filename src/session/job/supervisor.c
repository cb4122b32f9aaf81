#include "session/job/supervisor.h"

#include "base/file.h"
#include "session/identity.h"
#include "session/job/enlist.h"
#include "session/members.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static sigset_t all_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    return all;
}

struct error *supervisor_start(struct supervisor *supervisor, const struct job *job,
                               struct session *session, struct job_entry *entry)
{
    *supervisor = (struct supervisor){0};
    sigset_t all = all_signals();
    sigprocmask(SIG_SETMASK, &all, NULL);
    int failure[2];
    if (pipe2(failure, O_CLOEXEC) != 0)
        return error_system(errno, "cannot make a pipe");
    supervisor->pid = fork();
    int code = errno;
    if (supervisor->pid == 0) {
        if (session)
            enlist_process(session, entry, getpid());
        code = job_exec(job);
        error_destroy(write_all(failure[1], &code, sizeof code));
        _exit(127);
    }
    close(failure[1]);
    // After the job: what a witness saw before the job began would never have reached it.
    if (supervisor->pid > 0)
        witness_start(&supervisor->witness, job->words);
    if (supervisor->pid > 0 && read(failure[0], &code, sizeof code) == sizeof code)
        supervisor->exec_failure = code;
    close(failure[0]);
    return supervisor->pid < 0 ? error_system(code, "cannot start a process") : NULL;
}

static void act_on_own_signal(int number)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    signal(number, SIG_DFL);
    raise(number);
    pthread_sigmask(SIG_UNBLOCK, &one, NULL);
    pthread_sigmask(SIG_BLOCK, &one, NULL);
}

// A job that was stopped alone is also continued alone, which would leave us stopped.
static void stop_with_job(struct supervisor *supervisor)
{
    if (!supervisor->is_stopped || !supervisor->stop_signal)
        return;
    act_on_own_signal(supervisor->stop_signal);
    supervisor->stop_signal = 0;
    supervisor->is_stopped = false;
}

void supervisor_note_status(struct supervisor *supervisor, int status)
{
    if (supervisor->has_ended)
        return;
    supervisor->is_stopped = WIFSTOPPED(status);
    supervisor->has_ended = WIFEXITED(status) || WIFSIGNALED(status);
    supervisor->status = status;
    stop_with_job(supervisor);
}

// As PID 1, warpline also inherits the container's orphans.
static void reap(struct supervisor *supervisor)
{
    int status;
    for (int pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;)
        if (pid == supervisor->pid)
            supervisor_note_status(supervisor, status);
}

static void pass_on(struct supervisor *supervisor, const siginfo_t *info)
{
    int number = info->si_signo;
    bool is_from_process = info->si_code <= 0;
    if (is_from_process && info->si_pid == getpid()) // A failed write of our own.
        return;
    if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU || number == SIGCONT)
        supervisor->stop_signal = number == SIGCONT ? 0 : number;
    bool is_for_group = witness_saw(&supervisor->witness, number);
    if (is_from_process && info->si_pid == supervisor->pid) {
        // The job meant it for its parent.
        if (!is_for_group && getppid() > 1)
            kill(getppid(), number);
    } else if (!is_for_group || getpgid(supervisor->pid) != getpgrp()) {
        if (info->si_code == SI_QUEUE)
            sigqueue(supervisor->pid, number, info->si_value);
        else
            kill(supervisor->pid, number);
    }
}

void supervisor_take_signal(struct supervisor *supervisor, const siginfo_t *info)
{
    if (info->si_signo != SIGCHLD)
        pass_on(supervisor, info);
    stop_with_job(supervisor);
}

void supervisor_wait(struct supervisor *supervisor)
{
    sigset_t all = all_signals();
    siginfo_t info;
    for (reap(supervisor); !supervisor->has_ended; reap(supervisor))
        if (sigwaitinfo(&all, &info) > 0)
            supervisor_take_signal(supervisor, &info);
}

sigset_t ending_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t enders;
    sigemptyset(&enders);
    struct sigaction action;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&enders, numbers[i]);
    return enders;
}

void supervisor_wait_for_members(struct supervisor *supervisor, const struct session *session)
{
    sigset_t enders = ending_signals();
    for (;;) {
        CLEANUP(free_pointer) member_list members = {0};
        find_members(session, &members);
        if (!members.count)
            return;
        while (!identity_wait(members.items[0], deadline_after(50 * MILLISECONDS))) {
            reap(supervisor);
            int number = sigtimedwait(&enders, NULL, &(struct timespec){0});
            if (number > 0 && !witness_saw(&supervisor->witness, number))
                signal_members(session, number);
            if (number > 0)
                return;
        }
    }
}

int supervisor_end(struct supervisor *supervisor)
{
    witness_dismiss(&supervisor->witness);
    if (!WIFSIGNALED(supervisor->status))
        return WEXITSTATUS(supervisor->status);
    // The job has left its core, if any, and ours would overwrite it.
    prctl(PR_SET_DUMPABLE, 0);
    act_on_own_signal(WTERMSIG(supervisor->status));
    return 128 + WTERMSIG(supervisor->status); // PID 1 cannot kill itself.
}
