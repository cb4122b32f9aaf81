#include "session/nsys/call.h"

#include "base/file.h"
#include "base/spawn.h"
#include "session/identity.h"
#include "session/job/descriptors.h"
#include "session/job/supervisor.h"
#include "session/nsys/symptoms.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define LOOK_EVERY_NS (250 * MILLISECONDS)
#define TELL_EVERY_NS (5 * SECONDS)

enum {
    MOST_PATIENCES = 120,
    LOG_TAIL = 64 << 10
};

struct mark {
    char text[16];
};

static struct mark mark_of(const struct session *session)
{
    struct mark mark;
    snprintf(mark.text, sizeof mark.text, "%u", session->state->id);
    return mark;
}

// In a process group of its own, Ctrl-C does not reach it: it would end the job in its own way.
static struct error *spawn_nsys(struct nsys_call *call, const word_list *words)
{
    char mark[sizeof NSYS_MARK_VARIABLE + sizeof(struct mark)];
    snprintf(mark, sizeof mark, NSYS_MARK_VARIABLE "=%s", mark_of(call->session).text);
    CLEANUP(free_pointer) descriptor_list inherited = {0};
    list_inherited_descriptors(&inherited);
    return spawn_program(
        &(struct spawn){.words = words->items,
                        .variables = (const char *[]){mark, SESSION_PATH_VARIABLE, NULL},
                        .streams = (const int[]){NULL_STREAM, call->log, call->log},
                        .closed = inherited.items,
                        .closed_count = inherited.count,
                        .group = IN_OWN_GROUP},
        &call->pid);
}

struct error *nsys_call_start(struct nsys_call *call, struct session *session,
                              const word_list *words)
{
    CLEANUP(free_pointer) word_list all = {0};
    TRY(ARRAY_PUSH(&all, session->state->nsys.program));
    TRY(ARRAY_APPEND(&all, words->items, words->count));
    TRY(ARRAY_PUSH(&all, NULL));
    char name[32];
    snprintf(name, sizeof name, "nsys-%d.log", (int)getpid());
    int log = openat(session->folder, name, O_RDWR | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
    if (log < 0 && errno == ENOENT) // An export comes after the session's end.
        log = memfd_create(name, MFD_CLOEXEC);
    if (log < 0)
        return error_system(errno, "cannot write in %s", session->path.bytes);
    unlinkat(session->folder, name, 0);
    *call = (struct nsys_call){.session = session, .log = log};
    struct error *err = spawn_nsys(call, &all);
    call->has_ended = err != NULL;
    return err;
}

bool nsys_call_has_ended(struct nsys_call *call)
{
    call->has_ended = call->has_ended || waitpid(call->pid, &call->status, WNOHANG) != 0;
    return call->has_ended;
}

void nsys_call_deinit(struct nsys_call *call)
{
    if (!call->session)
        return;
    if (!nsys_call_has_ended(call)) {
        kill(-call->pid, SIGKILL);
        identity_wait(identity_of(call->pid), deadline_after(SECONDS));
        nsys_call_has_ended(call);
    }
    close(call->log);
    *call = (struct nsys_call){0};
}

void find_nsys_processes(const struct session *session, member_list *processes)
{
    find_processes_by_variable(NSYS_MARK_VARIABLE, mark_of(session).text, processes);
}

// -1 if there are none.
static int64_t nsys_busy_ns(const struct session *session)
{
    CLEANUP(free_pointer) member_list processes = {0};
    find_nsys_processes(session, &processes);
    int64_t busy = processes.count ? 0 : -1;
    for (size_t i = 0; i < processes.count; i++)
        busy += process_busy_ns(processes.items[i].pid);
    return busy;
}

// A process that only polls uses less than this.
static bool has_worked(int64_t busy_before, int64_t busy_now)
{
    return busy_now - busy_before > LOOK_EVERY_NS / 10;
}

static bool is_asked_to_end(void)
{
    sigset_t enders = ending_signals();
    return sigtimedwait(&enders, NULL, &(struct timespec){0}) > 0;
}

struct error *nsys_call_wait(struct nsys_call *call, const char *what, int64_t patience_ns)
{
    struct process_identity process = identity_of(call->pid);
    int64_t began = monotonic_ns();
    int64_t last_sign = began;
    int64_t told = began;
    int64_t busy = nsys_busy_ns(call->session);
    for (off_t logged = lseek(call->log, 0, SEEK_END); !nsys_call_has_ended(call);) {
        if (identity_wait(process, deadline_after(LOOK_EVERY_NS)) && nsys_call_has_ended(call))
            break;
        int64_t now = monotonic_ns();
        int64_t busy_now = nsys_busy_ns(call->session);
        off_t logged_now = lseek(call->log, 0, SEEK_END);
        if (has_worked(busy, busy_now) || logged_now != logged)
            last_sign = now;
        busy = busy_now;
        logged = logged_now;
        if (now - last_sign > patience_ns)
            return nsys_call_error(call,
                                   "nsys hung while %s: no sign of work for %g s (--nsys-timeout)",
                                   what, (double)patience_ns / SECONDS);
        if ((now - began) / MOST_PATIENCES > patience_ns || is_asked_to_end())
            return nsys_call_error(call, "nsys was still %s after %.0f s", what,
                                   (double)(now - began) / SECONDS);
        if (now - told >= TELL_EVERY_NS) {
            told = now;
            call->session->listener->say("nsys is still %s (%.0f s)", what,
                                         (double)(now - began) / SECONDS);
        }
    }
    return NULL;
}

static struct str read_log(const struct nsys_call *call, char tail[static LOG_TAIL])
{
    off_t size = lseek(call->log, 0, SEEK_END);
    ssize_t length = pread(call->log, tail, LOG_TAIL, size > LOG_TAIL ? size - LOG_TAIL : 0);
    return (struct str){tail, length > 0 ? (size_t)length : 0};
}

bool nsys_call_has_known_symptom(const struct nsys_call *call)
{
    char tail[LOG_TAIL];
    return has_known_symptom(read_log(call, tail));
}

struct error *nsys_call_error(struct nsys_call *call, const char *what_format, ...)
{
    CLEANUP(text_deinit) struct text message = {0};
    va_list arguments;
    va_start(arguments, what_format);
    text_format_list(&message, what_format, arguments);
    va_end(arguments);
    if (call->has_ended && WIFSIGNALED(call->status))
        text_format(&message, " (it died of signal %d)", WTERMSIG(call->status));
    else if (call->has_ended && WEXITSTATUS(call->status))
        text_format(&message, " (its exit status was %d)", WEXITSTATUS(call->status));
    text_append(&message, STR(". "));
    char tail[LOG_TAIL];
    explain_nsys_output(read_log(call, tail), &message);
    return error_new("%s", text_chars(&message));
}

struct error *nsys_run(struct session *session, const word_list *words, int64_t patience_ns)
{
    char what[64];
    snprintf(what, sizeof what, "running `%s`", words->items[0]);
    CLEANUP(nsys_call_deinit) struct nsys_call call = {0};
    TRY(nsys_call_start(&call, session, words));
    TRY(nsys_call_wait(&call, what, patience_ns));
    return call.status ? nsys_call_error(&call, "`nsys %s` failed", words->items[0]) : NULL;
}

void await_nsys_quiet(const struct session *session, int64_t patience_ns)
{
    enum {
        QUIET_LOOKS = 4
    };
    int64_t began = monotonic_ns();
    int64_t told = began;
    int64_t busy = nsys_busy_ns(session);
    for (int quiet = 0; busy >= 0 && quiet < QUIET_LOOKS && !is_asked_to_end();) {
        struct timespec pause = timespec_from_ns(LOOK_EVERY_NS);
        nanosleep(&pause, NULL);
        int64_t now = monotonic_ns();
        int64_t busy_now = nsys_busy_ns(session);
        quiet = has_worked(busy, busy_now) ? 0 : quiet + 1;
        busy = (now - began) / MOST_PATIENCES > patience_ns ? -1 : busy_now;
        if (now - told >= TELL_EVERY_NS) {
            told = now;
            session->listener->say("nsys is still at work (%.0f s)",
                                   (double)(now - began) / SECONDS);
        }
    }
}

// They may start others meanwhile, so each round looks again.
void end_nsys_processes(const struct session *session)
{
    for (int round = 0; round < 4; round++) {
        CLEANUP(free_pointer) member_list processes = {0};
        find_nsys_processes(session, &processes);
        for (size_t i = 0; i < processes.count; i++)
            kill(processes.items[i].pid, round ? SIGKILL : SIGTERM);
        struct deadline deadline = deadline_after(300 * MILLISECONDS);
        for (size_t i = 0; i < processes.count; i++)
            identity_wait(processes.items[i], deadline);
        if (!processes.count)
            return;
    }
}
