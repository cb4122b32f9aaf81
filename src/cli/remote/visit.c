#include "cli/remote/visit.h"

#include "base/file.h"
#include "base/own_files.h"
#include "cli/message.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SILENCE_NS (15 * SECONDS)
#define RECONNECT_FOR_NS (300 * SECONDS)

enum {
    CLOCK_ROUNDS = 9,
    MOST_CONNECTIONS = 100,
    MOST_INTERRUPTS = 3
};

static int signal_pipe[2];

// NOLINTBEGIN(bugprone-signal-handler): it only keeps errno as it was.
static void on_signal(int number)
{
    int saved = errno;
    unsigned char byte = (unsigned char)number;
    while (write(signal_pipe[1], &byte, 1) < 0 && errno == EINTR)
        ;
    errno = saved;
}
// NOLINTEND(bugprone-signal-handler)

// Linux and macOS number these four alike.
int catch_signals(void)
{
    const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    if (!make_pipe(signal_pipe))
        return -1;
    stop_blocking(signal_pipe[0]);
    stop_blocking(signal_pipe[1]);
    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (signal(numbers[i], on_signal) == SIG_IGN)
            signal(numbers[i], SIG_IGN);
    return signal_pipe[0];
}

static int next_signal(const struct visit *visit)
{
    unsigned char byte;
    return read(visit->deployment.interruptions, &byte, 1) == 1 ? byte : 0;
}

static void take_output(struct visit *visit, int channel, struct str bytes)
{
    visit->request.received[channel - CHANNEL_OUTPUT] += bytes.length;
    enum order_kind kind = visit->order->kind;
    if (channel == CHANNEL_OUTPUT && (kind == ORDER_VIEW || kind == ORDER_FORWARD)) {
        text_append(&visit->output, bytes);
        if (kind == ORDER_VIEW)
            open_view(visit);
        return;
    }
    struct error *err = write_all(channel, bytes.bytes, bytes.length);
    if (err && err->system_code == EPIPE && channel == CHANNEL_OUTPUT)
        link_send_number(&visit->link, FRAME_SIGNAL, 0, SIGPIPE);
    error_destroy(err);
}

static void handle(void *context, struct frame_head head, struct str body)
{
    struct visit *visit = context;
    if (head.type == FRAME_DATA &&
        (head.channel == CHANNEL_OUTPUT || head.channel == CHANNEL_ERRORS)) {
        take_output(visit, head.channel, body);
    } else if (head.type == FRAME_DATA && head.channel == CHANNEL_FILE) {
        take_file_data(visit, body);
    } else if (head.type == FRAME_CLOSE && head.channel == CHANNEL_FILE) {
        finish_file(visit);
    } else if (head.type == FRAME_OFFER) {
        take_offer(visit, body);
    } else if (head.type == FRAME_TIME) {
        visit->far_time_ns = frame_number(body);
    } else if (head.type == FRAME_STARTED) {
        visit->has_started = true;
        if (visit->request.flags & RUN_UNWATCHED)
            say("the job runs on %s; its output goes to %.*s/", visit->target.name, STR_ARGS(body));
    } else if (head.type == FRAME_ENDED) {
        visit->has_ended = true;
        visit->status = frame_number(body);
    } else if (head.type == FRAME_FAILED) {
        say("%s: %.*s", visit->target.name, STR_ARGS(body));
        visit->has_failed = visit->is_done = true;
    } else if (head.type == FRAME_DONE) {
        visit->is_done = visit->order->kind != ORDER_FORWARD || !open_forwards(visit);
    }
}

// While the job runs, a signal is the job's. Otherwise, or when the user insists, it is ours.
static void take_signal(struct visit *visit, int number)
{
    bool is_for_job = !visit->has_ended && visit->order->kind != ORDER_FETCH &&
                      !(number == SIGHUP && visit->request.flags & RUN_DETACHED);
    visit->signals += number == SIGINT && monotonic_ns() - visit->link.heard_ns > 3 * SECONDS;
    if (is_for_job && visit->signals < MOST_INTERRUPTS) {
        link_send_number(&visit->link, FRAME_SIGNAL, 0, number);
        return;
    }
    visit->is_done = true;
    visit->status = visit->order->kind == ORDER_FORWARD ? 0 : -number;
    if (visit->order->kind != ORDER_FORWARD)
        say("interrupted; `warpline remote %s fetch` brings what is left there",
            visit->target.name);
}

static void pump(struct visit *visit)
{
    struct tunnels *tunnels = &visit->tunnels;
    struct pollfd others[MOST_TUNNELS + 2] = {{visit->deployment.interruptions, POLLIN},
                                              {visit->transport.errors, POLLIN}};
    memcpy(&others[2], tunnels->listeners, tunnels->count * sizeof others[0]);
    size_t count = tunnels->count;
    link_pump(&visit->link, others, 2 + count, 1000);
    memcpy(tunnels->listeners, &others[2], count * sizeof others[0]);
    tunnels_accept(tunnels, &visit->link);
    if (others[1].revents)
        transport_listen(&visit->transport);
    // Writing the job's output may have kept us from listening.
    if (monotonic_ns() - visit->link.heard_ns > SILENCE_NS)
        visit->link.is_lost |= poll(&(struct pollfd){visit->link.input, POLLIN}, 1, 2500) == 0;
}

// The quickest round trip bounds the error best: to half its length.
static void measure_clock(struct visit *visit)
{
    int64_t quickest = INT64_MAX;
    for (int round = 0; round < CLOCK_ROUNDS; round++) {
        int64_t asked = wall_clock_ns();
        visit->far_time_ns = 0;
        link_send(&visit->link, FRAME_ASK_TIME, 0, NULL, 0);
        while (!visit->far_time_ns && !visit->link.is_lost)
            pump(visit);
        int64_t trip = wall_clock_ns() - asked;
        if (visit->link.is_lost || trip >= quickest)
            continue;
        quickest = trip;
        visit->clock_offset_ns = visit->far_time_ns - asked - trip / 2;
    }
}

static void send_run(struct visit *visit)
{
    const struct order *order = visit->order;
    CLEANUP(text_deinit) struct text body = {0};
    text_append(&body, (struct str){(const char *)&visit->request, sizeof visit->request});
    text_append(&body, text_str(&order->words));
    int64_t moment = 0;
    if (visit->company) {
        measure_clock(visit);
        close(visit->company->ready);
        if (read(visit->company->moment, &moment, sizeof moment) != sizeof moment) {
            visit->has_failed = visit->is_done = true;
            return;
        }
    }
    moment += visit->clock_offset_ns;
    if (visit->company && order->kind == ORDER_START && !order->has_moment)
        text_format(&body, "--at=%" PRId64 ".%09" PRId64 "%c", moment / SECONDS, moment % SECONDS,
                    '\0');
    link_send(&visit->link, order->kind == ORDER_FETCH ? FRAME_RESUME : FRAME_RUN, 0, body.bytes,
              body.length);
    bool has_input = order->runs_job && !visit->company && !(order->run_flags & RUN_DETACHED);
    int input = has_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : -1;
    link_join(&visit->link, CHANNEL_INPUT, input, -1);
    if (input < 0)
        link_send(&visit->link, FRAME_CLOSE, CHANNEL_INPUT, NULL, 0);
}

// A command is sent once and never again, so that no job can run twice.
static void converse(struct visit *visit, bool is_first)
{
    link_init(&visit->link, visit->transport.output, visit->transport.input);
    visit->transport.output = visit->transport.input = -1;
    visit->link.handle = handle;
    visit->link.context = visit;
    if (is_first)
        send_run(visit);
    else if (!visit->tunnels.count || visit->order->kind != ORDER_FORWARD)
        link_send(&visit->link, FRAME_RESUME, 0, &visit->request, sizeof visit->request);
    while (!visit->is_done && !visit->link.is_lost) {
        pump(visit);
        for (int number; !visit->is_done && (number = next_signal(visit));)
            take_signal(visit, number);
    }
    link_deinit(&visit->link);
    transport_close(&visit->transport);
    download_close(&visit->download);
}

static struct error *reconnect(struct visit *visit)
{
    bool hangs_up =
        !visit->has_ended && !(visit->request.flags & (RUN_DETACHED | RUN_PRINTS_PATHS));
    say("the connection to %s was lost%s; connecting again", visit->target.name,
        hangs_up && visit->order->runs_job ? ", which hangs the job up (--detach would not)" : "");
    struct deadline deadline = deadline_after(RECONNECT_FOR_NS);
    for (int pause_ms = 250;; pause_ms = pause_ms < 4000 ? 2 * pause_ms : pause_ms) {
        struct error *err = connect_far_side(&visit->target, &visit->deployment, &visit->transport);
        if (!err || !visit->deployment.may_pass || deadline_passed(deadline) ||
            poll(&(struct pollfd){visit->deployment.interruptions, POLLIN}, 1, pause_ms) != 0)
            return error_wrap(err, "gave up; `warpline remote %s fetch` brings what is left there",
                              visit->target.name);
        error_destroy(err);
    }
}

static int conclude(struct visit *visit, struct error *err)
{
    if (err) {
        say_error(err);
        int number = next_signal(visit);
        return number ? -number : EXIT_UNREACHED;
    }
    if (visit->order->kind == ORDER_FETCH && visit->status >= 0 && !visit->delivered.count)
        say("nothing was left on %s", visit->target.name);
    if (visit->order->kind == ORDER_FETCH)
        return visit->has_failed;
    if (!visit->has_ended && !visit->has_failed && !visit->status) {
        say("the connection to %s was lost before the command began, and it was not run",
            visit->target.name);
        return EXIT_UNREACHED;
    }
    // A job's own status comes first.
    bool fails =
        visit->has_failed && !visit->status && (!visit->order->runs_job || !visit->has_ended);
    return fails ? EXIT_FAILURE : (int)(visit->status % 256);
}

int visit_target(const struct order *order, const char *name, const struct company *company)
{
    static struct visit visit;
    visit = (struct visit){order, order->target, company, .request.flags = order->run_flags};
    visit.target.name = name;
    CLEANUP(text_deinit) struct text archives = {0};
    struct error *missing = find_own_library("archives", &archives);
    visit.deployment = (struct deployment){missing ? NULL : archives.bytes, catch_signals(), say};
    error_destroy(missing);
    if (order->kind != ORDER_FETCH)
        snprintf(visit.request.id, sizeof visit.request.id, "%" PRIx64 "%x", wall_clock_ns(),
                 (unsigned)getpid());

    struct error *err = connect_far_side(&visit.target, &visit.deployment, &visit.transport);
    for (int count = 0; !err && !visit.is_done; count++) {
        converse(&visit, count == 0);
        if (!visit.is_done)
            err = count < MOST_CONNECTIONS ? reconnect(&visit)
                                           : error_new("the connection to %s keeps dropping", name);
    }
    int status = conclude(&visit, err);
    tunnels_close(&visit.tunnels);
    text_deinit(&visit.output);
    free(visit.delivered.items);
    return status;
}
