#include "cli/recording/cycle.h"

#include "base/file.h"
#include "base/own_files.h"
#include "base/parse.h"
#include "base/spawn.h"
#include "cli/history/history.h"
#include "cli/history/tending.h"
#include "cli/message.h"
#include "cli/recording/flag_tables.h"
#include "cli/recording/outcome.h"
#include "session/job/descriptors.h"
#include "session/output_name.h"
#include "session/transitions.h"
#include "spool/futex.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define DEFAULT_HISTORY_BYTES (INT64_C(1) << 30)
#define LONGEST_WAIT_FOR_SESSION (30 * SECONDS)
#define LARGEST_LOG (64 << 10)

struct cycle {
    int64_t period;
    int64_t duration;
    struct tending tending;
    char log[PATH_MAX];
    struct session session;
};

static struct error *copy_path(const char *path, char out[PATH_MAX])
{
    // The rest is for the names in the folder.
    return snprintf(out, PATH_MAX, "%s", path) < PATH_MAX / 2 ? NULL
                                                              : error_usage("the path is too long");
}

static struct error *parse_cycle(const struct arguments *arguments, struct cycle *out)
{
    const char *folder = arguments_value(arguments, "output"),
               *duration = arguments_value(arguments, "duration"),
               *size = arguments_value(arguments, "history-size"),
               *metrics = arguments_value(arguments, "metrics-file");
    if (!folder || !*folder || !duration)
        return error_usage("--every needs --duration and -o FOLDER");
    TRY(error_wrap(parse_duration(str_from(arguments_value(arguments, "every")), &out->period),
                   "--every"));
    TRY(error_wrap(parse_duration(str_from(duration), &out->duration), "--duration"));
    if (out->duration < MILLISECONDS || out->duration >= out->period)
        return error_usage("--duration must be at least 1ms, and shorter than --every");
    out->tending.most_bytes = DEFAULT_HISTORY_BYTES;
    if (size)
        TRY(error_wrap(parse_size(str_from(size), &out->tending.most_bytes), "--history-size"));
    TRY(error_wrap(copy_path(metrics ? metrics : "", out->tending.metrics_path), "--metrics-file"));
    CLEANUP(text_deinit) struct text expanded = {0};
    CLEANUP(text_deinit) struct text unset = {0};
    TRY(error_wrap(expand_session_name(folder, &expanded, &unset), "--output"));
    return error_wrap(copy_path(text_chars(&expanded), out->tending.folder), "--output");
}

struct error *cycle_check(const struct arguments *arguments)
{
    static const char *const dependent[] = {"history-size", "metrics-file"};
    static const char *const excluded[] = {"keep-last", "capture-range", "delay", "at",
                                           "kill",      "export",        "stats", "engine"};
    bool cycles = arguments_value(arguments, "every");
    for (size_t i = 0; !cycles && i < COUNT_OF(dependent); i++)
        if (arguments_value(arguments, dependent[i]))
            return error_usage("--%s needs --every", dependent[i]);
    for (size_t i = 0; cycles && i < COUNT_OF(excluded); i++)
        if (arguments_value(arguments, excluded[i]))
            return error_usage("--every does not go with --%s", excluded[i]);
    return cycles ? parse_cycle(arguments, &(struct cycle){0}) : NULL;
}

static struct error *make_shelves(const char *folder)
{
    for (size_t i = 0; i < SHELF_COUNT; i++) {
        char inside[2 * PATH_MAX];
        snprintf(inside, sizeof inside, "%s/%s/.", folder, shelf_names[i]);
        TRY(make_parent_folders(inside));
    }
    return NULL;
}

struct error *cycle_start(const struct arguments *arguments, const char *session_name)
{
    struct cycle cycle = {0};
    TRY(parse_cycle(arguments, &cycle));
    TRY(make_shelves(cycle.tending.folder));
    CLEANUP(free_pointer) char *program = NULL;
    TRY(find_own_binary(&program));
    CLEANUP(free_pointer) ARRAY(const char *) words = {0};
    TRY(ARRAY_APPEND(&words, ((const char *[]){"warpline", cycle_command.name, session_name}), 3));
    for (size_t i = 0; i < arguments->flags.count; i++) {
        const struct given_flag *given = &arguments->flags.items[i];
        if (str_has_item(STR("every duration output history-size metrics-file"), ' ',
                         str_from(given->flag->name)))
            TRY(ARRAY_APPEND(&words, (const char **)given->words, given->word_count));
    }
    TRY(ARRAY_PUSH(&words, NULL));
    int child, status;
    TRY(spawn_program(&(struct spawn){.file = program,
                                      .words = words.items,
                                      .streams = (int[]){NULL_STREAM, NULL_STREAM, NULL_STREAM},
                                      .group = IN_OWN_SESSION},
                      &child));
    if (child_wait(child, deadline_after(DEFAULT_ANSWER_NS), &status) == 0)
        child_kill(child);
    return NULL;
}

static struct error *tend_in_worker(void *tending, const struct session_listener *listener)
{
    (void)listener;
    return tend_history(tending);
}

const struct worker_task history_task = {
    .name = "history", .data_size = sizeof(struct tending), .run = tend_in_worker};

// Returns false if the session has ended.
static bool sleep_until(const struct session *session, int64_t wall_time)
{
    for (;;) {
        uint32_t seen = atomic_load(&session->control->request);
        int64_t left = wall_time - wall_clock_ns();
        if (session->state->phase != PHASE_OPEN ||
            (session->state->first_pid && session_is_over(session)))
            return false;
        if (left <= 0)
            return true;
        futex_wait(&session->control->request, seen, least(left, 5 * SECONDS));
    }
}

static struct error *plan_capture(struct cycle *cycle, int64_t moment, struct capture_plan *plan)
{
    struct tending *tending = &cycle->tending;
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    snprintf(tending->stem, sizeof tending->stem, "%" PRId64 "-%s-%d" CYCLE_ENDING,
             moment / MILLISECONDS, host, getpid());
    CLEANUP(free_pointer) char *folder = realpath(tending->folder, NULL);
    if (!folder)
        return error_system(errno, "%s", tending->folder);
    CLEANUP(text_deinit) struct text path = {0};
    CLEANUP(text_deinit) struct text unset = {0};
    for (const char *at = folder; *at; at++)
        text_append(&path, *at == '%' ? STR("%%") : (struct str){at, 1});
    text_format(&path, "/%s/%s.wpl", shelf_names[SHELF_RECENT], tending->stem);
    TRY(text_check(&path));
    return plan_set_output(plan, text_chars(&path), &unset);
}

static struct error *take_capture(struct cycle *cycle, int64_t moment)
{
    struct capture_plan plan = {.overwrite = true};
    TRY(make_shelves(cycle->tending.folder));
    TRY(plan_capture(cycle, moment, &plan));
    TRY(session_start_cycle(&cycle->session, &plan));
    sleep_until(&cycle->session, moment + cycle->duration);
    return session_stop_cycle(&cycle->session);
}

static void log_failure(const struct cycle *cycle, int64_t moment, struct error *err)
{
    struct stat status;
    if (stat(cycle->log, &status) == 0 && status.st_size > LARGEST_LOG)
        unlink(cycle->log);
    say_error(error_wrap(err, "capture %" PRId64, moment / MILLISECONDS));
}

static void do_one_period(struct cycle *cycle, int64_t moment)
{
    struct tending *tending = &cycle->tending;
    struct error *err = take_capture(cycle, moment);
    bool has_yielded =
        err && (err->kind == ERROR_WRONG_STATE || cycle->session.state->phase != PHASE_OPEN);
    tending->counts.taken += !err;
    tending->counts.yielded += has_yielded;
    tending->counts.failed += err && !has_yielded;
    if (err)
        tending->stem[0] = '\0';
    if (has_yielded)
        error_destroy(err);
    else
        log_failure(cycle, moment, err);
    if (cycle->session.state->phase == PHASE_OPEN || tending->stem[0])
        log_failure(cycle, moment, worker_run(&history_task, tending, -1, cycle->session.listener));
}

static struct error *await_session(const char *name, struct session *session)
{
    for (struct deadline deadline = deadline_after(LONGEST_WAIT_FOR_SESSION);;) {
        struct error *err = find_session(name, session);
        if (!err && session->state->phase == PHASE_OPEN)
            return NULL;
        session_close(session);
        if (deadline_passed(deadline))
            return err ? err : error_new("session %s has ended", name);
        error_destroy(err);
        usleep(20 * 1000);
    }
}

static void ignore_incomplete(void)
{
}

static bool describe_nothing(const char *path, const struct trace *trace)
{
    (void)path, (void)trace;
    return false;
}

static void deliver_nothing(const struct finished_trace *trace)
{
    (void)trace;
}

static struct error *run_cycle(const struct arguments *arguments)
{
    // The usual one would remember every trace.
    static const struct session_listener listener = {.say = say,
                                                     .note_incomplete = ignore_incomplete,
                                                     .describe = describe_nothing,
                                                     .deliver = deliver_nothing,
                                                     .state = &message_state,
                                                     .state_size = sizeof message_state};
    struct cycle cycle = {0};
    if (arguments->operands.count != 1 || !arguments_value(arguments, "every"))
        return error_usage("only warpline itself gives this command");
    TRY(parse_cycle(arguments, &cycle));
    if (fork() != 0) // So that the job never meets it as a child.
        return NULL;
    close_inherited_descriptors();
    snprintf(cycle.log, sizeof cycle.log, "%.*s/log", PATH_MAX / 2, cycle.tending.folder);
    say_only_to(cycle.log);
    TRY(await_session(arguments->operands.items[0], &cycle.session));
    request_bind(&(struct session_request){.listener = &listener, .answer_ns = DEFAULT_ANSWER_NS},
                 &cycle.session);
    // Every host takes the same moments, by its clock.
    for (int64_t moment; moment = (wall_clock_ns() / cycle.period + 1) * cycle.period,
                         sleep_until(&cycle.session, moment);)
        do_one_period(&cycle, moment);
    session_close(&cycle.session);
    return NULL;
}

static int run_cycle_command(const struct arguments *arguments)
{
    return say_error(run_cycle(arguments));
}

const struct command cycle_command = {
    .name = "cycle",
    .operands = "SESSION",
    .about = "Take the captures of --every for another warpline",
    .flags = {cycle_flags, output_flags, capture_flags},
    .is_internal = true,
    .run = run_cycle_command,
};
