#include "session/job/witness.h"

#include "base/spawn.h"
#include "session/identity.h"
#include "session/job/descriptors.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    ANSWER_MS = 2000,
    WATCH_MS = 20,
    LONGEST_OWN_WORDS = 1 << 20
};

// Each message is one byte. The witness sends signal numbers, and END_OF_REPORTS after an order.
enum {
    END_OF_REPORTS,
    ORDER_REPORT,
    ORDER_WATCH,
    ORDER_UNWATCH
};

// `pkill warpline` is meant for the job too, so it must not match the witness.
static void drop_own_name(char **job_words)
{
    prctl(PR_SET_NAME, "wpl-witness");
    uintptr_t length = (uintptr_t)job_words[0] - (uintptr_t)program_invocation_name;
    if (length < LONGEST_OWN_WORDS)
        memset(program_invocation_name, ' ', length);
}

static bool send_byte(int socket, int value)
{
    unsigned char byte = (unsigned char)value;
    return send(socket, &byte, 1, MSG_NOSIGNAL) == 1;
}

static void report_signals(int socket, const sigset_t *all, int parent)
{
    for (int number; (number = sigtimedwait(all, NULL, &(struct timespec){0})) > 0;) {
        send_byte(socket, number);
        kill(parent, SIGCHLD);
    }
}

static _Noreturn void testify(int socket, int parent, int job_pid, char **job_words)
{
    drop_own_name(job_words);
    close_other_descriptors(socket);
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        close(descriptor);
    sigset_t all;
    sigfillset(&all);
    struct pollfd ready[] = {{.fd = socket, .events = POLLIN},
                             {.fd = signalfd(-1, &all, 0), .events = POLLIN}};
    for (bool is_watching = false;;) {
        int count = poll(ready, COUNT_OF(ready), is_watching ? WATCH_MS : -1);
        bool has_order = count < 0 ? errno != EINTR : ready[0].revents != 0;
        unsigned char order = 0;
        if (has_order && read(socket, &order, 1) != 1)
            _exit(0);
        report_signals(socket, &all, parent);
        if (order == ORDER_REPORT)
            send_byte(socket, END_OF_REPORTS);
        else if (order)
            is_watching = order == ORDER_WATCH;
        // Again and again, since warpline may not have stopped yet.
        if (is_watching && !process_is_stopped(job_pid))
            kill(parent, SIGCONT);
    }
}

void witness_start(struct witness *witness, int job_pid, char **job_words)
{
    *witness = (struct witness){0};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    int parent = getpid();
    int child = fork();
    if (child == 0)
        testify(ends[1], parent, job_pid, job_words);
    close(ends[1]);
    if (child < 0)
        close(ends[0]);
    else
        *witness = (struct witness){.pid = child, .socket = ends[0]};
}

static void drop_sighting(struct witness *witness, size_t index)
{
    witness->sighting_count--;
    memmove(&witness->sightings[index], &witness->sightings[index + 1],
            (witness->sighting_count - index) * sizeof witness->sightings[0]);
}

// Reads one message and returns it, or -1 if none comes in time.
static int receive(struct witness *witness, int wait_ms)
{
    if (!witness->pid ||
        poll(&(struct pollfd){.fd = witness->socket, .events = POLLIN}, 1, wait_ms) != 1)
        return -1;
    unsigned char byte;
    if (read(witness->socket, &byte, 1) != 1) {
        witness_dismiss(witness);
        return -1;
    }
    if (byte == END_OF_REPORTS)
        return byte;
    if (witness->sighting_count == COUNT_OF(witness->sightings))
        drop_sighting(witness, 0);
    witness->sightings[witness->sighting_count++] = (struct sighting){byte, monotonic_ns()};
    return byte;
}

void witness_listen(struct witness *witness)
{
    while (receive(witness, 0) >= 0)
        ;
}

static bool use_sighting(struct witness *witness, int signal_number)
{
    for (size_t i = 0; i < witness->sighting_count; i++) {
        if (witness->sightings[i].number == signal_number) {
            drop_sighting(witness, i);
            return true;
        }
    }
    return false;
}

// Afterwards every signal that the witness had is known here, however long it waited for a CPU.
static void catch_up(struct witness *witness)
{
    int message = witness->pid && send_byte(witness->socket, ORDER_REPORT) ? 1 : -1;
    while (message > 0)
        message = receive(witness, ANSWER_MS);
    if (message < 0)
        witness_dismiss(witness);
}

// The kernel signals a group's newest member first, so the witness has it by the time we do.
enum witnessed witness_match(struct witness *witness, int signal_number, struct deadline deadline)
{
    catch_up(witness);
    if (use_sighting(witness, signal_number))
        return WITNESSED_AT_ONCE;
    while (!deadline_passed(deadline) && receive(witness, deadline_left_ms(deadline)) >= 0)
        if (use_sighting(witness, signal_number))
            return WITNESSED_LATER;
    catch_up(witness);
    return use_sighting(witness, signal_number) ? WITNESSED_LATER : NOT_WITNESSED;
}

void witness_forget(struct witness *witness, int64_t idle_ns)
{
    while (witness->sighting_count && idle_ns - witness->sightings[0].read_ns >= WITNESS_WINDOW_NS)
        drop_sighting(witness, 0);
}

void witness_watch_job(struct witness *witness, bool is_on)
{
    if (witness->pid && !send_byte(witness->socket, is_on ? ORDER_WATCH : ORDER_UNWATCH))
        witness_dismiss(witness);
}

void witness_dismiss(struct witness *witness)
{
    if (!witness->pid)
        return;
    child_kill(witness->pid);
    close(witness->socket);
    witness->pid = 0;
}
