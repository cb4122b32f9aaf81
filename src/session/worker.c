#include "session/worker.h"

#include "base/file.h"
#include "base/own_files.h"
#include "base/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define OWN_PROGRAM \
    "/proc/self/exe" // It stays this version, though warpline is upgraded or deleted.

enum {
    MOST_IDLE_SECONDS = 600, // They are counted, so that time spent suspended does not count.
    ENDING_SECONDS = 10
};

struct reply {
    bool has_failed;
    enum error_kind kind;
    int system_code;
    char message[8192];
};

static struct memory_pool pool;

void workers_share(const struct memory_pool *shared)
{
    pool = *shared;
}

const struct memory_pool *workers_pool(void)
{
    return pool.bytes ? &pool : NULL;
}

// Each side sends one message, which the socket takes without waiting for the other.
static bool transfer(int connection, bool sends, struct iovec *parts, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].iov_len;
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = count};
    return (sends ? sendmsg(connection, &message, MSG_DONTWAIT | MSG_NOSIGNAL)
                  : recvmsg(connection, &message, MSG_DONTWAIT)) == (ssize_t)size;
}

static bool transfer_request(int connection, bool sends, const struct worker_task *task, void *data,
                             const struct session_listener *listener)
{
    struct iovec parts[] = {
        {&pool, sizeof pool}, {listener->state, listener->state_size}, {data, task->data_size}};
    return transfer(connection, sends, parts, COUNT_OF(parts));
}

static bool transfer_reply(int connection, bool sends, const struct worker_task *task, void *data,
                           struct reply *reply)
{
    struct iovec parts[] = {{reply, sizeof *reply}, {data, task->data_size}};
    return transfer(connection, sends, parts, COUNT_OF(parts));
}

struct worker {
    int held_descriptor;
    int orphan_signal;
    int pid;
    int connection;
};

static struct error *start(const struct worker_task *task, const void *data,
                           const struct session_listener *listener, struct worker *worker)
{
    CLEANUP(free_pointer) char *program = NULL;
    if (access(OWN_PROGRAM, X_OK) != 0)
        TRY(find_own_binary(&program));
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_system(errno, "cannot start a process");
    CLEANUP(close_descriptor) int theirs = ends[1];
    CLEANUP(close_descriptor) int ours = ends[0];
    if (!transfer_request(ours, true, task, (void *)data, listener))
        return error_system(errno, "cannot start a process");
    char number[16];
    snprintf(number, sizeof number, "%d", theirs);
    fflush(stdout); // What the worker prints comes after.
    TRY(spawn_program(&(struct spawn){.file = program ? program : OWN_PROGRAM,
                                      .words = (const char *[]){"warpline", WORKER_COMMAND,
                                                                task->name, number, NULL},
                                      .kept = (const int[]){theirs, worker->held_descriptor},
                                      .kept_count = worker->held_descriptor < 0 ? 1 : 2,
                                      .shares_signals = true,
                                      .orphan_signal = worker->orphan_signal},
                      &worker->pid));
    worker->connection = ours;
    ours = -1;
    return NULL;
}

struct error *worker_start(const struct worker_task *task, const void *data,
                           const struct session_listener *listener, int *child)
{
    struct worker worker = {.held_descriptor = -1, .orphan_signal = SIGKILL};
    TRY(start(task, data, listener, &worker));
    close(worker.connection);
    *child = worker.pid;
    return NULL;
}

static int64_t processor_ns_of(int pid)
{
    clockid_t clock;
    struct timespec used = {0};
    if (clock_getcpuclockid(pid, &clock) == 0)
        clock_gettime(clock, &used);
    return used.tv_sec * SECONDS + used.tv_nsec;
}

// Packing may rightly take hours, so the deadline is for doing nothing. Returns false at that.
static bool await_reply(const struct worker_task *task, const struct worker *worker)
{
    struct timeval second = {.tv_sec = 1};
    setsockopt(worker->connection, SOL_SOCKET, SO_RCVTIMEO, &second, sizeof second);
    int64_t used_ns = 0;
    for (int idle_seconds = 0; idle_seconds < MOST_IDLE_SECONDS;) {
        char first;
        int code = recv(worker->connection, &first, 1, MSG_PEEK) < 0 ? errno : 0;
        if (code != EAGAIN && code != EINTR)
            return true;
        int64_t before_ns = used_ns;
        used_ns = processor_ns_of(worker->pid);
        if (used_ns != before_ns || task->waits_for_reader)
            idle_seconds = 0;
        else if (code == EAGAIN)
            idle_seconds++;
    }
    return false;
}

// `status` is 0 if another thread has reaped the child.
static struct error *explain_death(int status)
{
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (number && number != SIGKILL && number != SIGXCPU)
        return error_new("its process died of signal %d (%s)", number, strsignal(number));
    if (WIFEXITED(status) && WEXITSTATUS(status))
        return error_new("its process ended with status %d", WEXITSTATUS(status));
    struct rlimit cpu;
    if (getrlimit(RLIMIT_CPU, &cpu) == 0 && cpu.rlim_max != RLIM_INFINITY)
        return error_new(
            "its process was killed, probably at the CPU time limit of %llu s (ulimit -t)",
            (unsigned long long)cpu.rlim_max);
    return error_new("its process was killed, perhaps for lack of memory");
}

struct error *worker_run(const struct worker_task *task, void *data, int held_descriptor,
                         const struct session_listener *listener)
{
    struct worker worker = {.held_descriptor = held_descriptor};
    struct error *err = start(task, data, listener, &worker);
    if (err && workers_pool())
        return err;
    if (err) {
        error_destroy(err);
        return task->run(data, listener);
    }
    CLEANUP(close_descriptor) int connection = worker.connection;
    if (!await_reply(task, &worker)) {
        child_kill(worker.pid);
        return error_new("its process did nothing for %d s, and was killed", MOST_IDLE_SECONDS);
    }
    struct reply reply;
    bool has_replied = transfer_reply(connection, false, task, data, &reply);
    int status = 0;
    child_wait(worker.pid, deadline_after(ENDING_SECONDS * SECONDS), &status);
    if (!has_replied)
        return explain_death(status);
    if (!reply.has_failed)
        return NULL;
    err = error_of(reply.kind, "%s", reply.message);
    if (err != &error_no_memory)
        err->system_code = reply.system_code;
    return err;
}

static void take_memory(const struct worker_task *task)
{
    size_t share = 0;
    if (workers_pool())
        share = task->takes_small_share ? take_small_share(&pool) : take_large_share(&pool);
    if (workers_pool() && !share)
        _exit(EXIT_FAILURE);
    limit_own_process(share);
}

struct error *worker_serve(const struct worker_task *const *tasks, const char *name, int connection,
                           const struct session_listener *listener)
{
    while (*tasks && strcmp((*tasks)->name, name) != 0)
        tasks++;
    const struct worker_task *task = *tasks;
    CLEANUP(free_pointer) void *data = task ? malloc(task->data_size) : NULL;
    if (!data || !transfer_request(connection, false, task, data, listener))
        return error_usage("only warpline itself gives this command");
    fcntl(connection, F_SETFD, FD_CLOEXEC);
    prctl(PR_SET_NAME, "warpline"); // It would be named after the link that started it.
    take_memory(task);
    struct error *err = task->run(data, listener);
    struct reply reply = {.has_failed = err != NULL};
    if (err) {
        reply.kind = err->kind;
        reply.system_code = err->system_code;
        snprintf(reply.message, sizeof reply.message, "%s", err->message);
    }
    fflush(stdout);
    transfer_reply(connection, true, task, data, &reply);
    _exit(EXIT_SUCCESS);
}
