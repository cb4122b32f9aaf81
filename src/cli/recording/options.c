#include "cli/recording/options.h"

#include "base/parse.h"
#include "cli/message.h"
#include "cli/recording/choices.h"
#include "cli/recording/cycle.h"
#include "cli/recording/nsys/shim.h"
#include "cli/recording/nsys/words.h"
#include "cli/recording/outcome.h"
#include "cli/recording/values.h"

#include <errno.h>

static struct error *edit_settings(const struct session_request *request,
                                   struct session_settings *settings)
{
    CLEANUP(choices_deinit)
    struct choices choices = {.settings = settings->agent, .sampling = settings->sampling};
    TRY(choose(&choices, request->context));
    choices.settings.marks_pytorch |= choices.settings.records_tensors;
    bool turns_on_pytorch = choices.settings.marks_pytorch && !settings->agent.marks_pytorch;
    if (arguments_value(request->context, "python-sampling")) {
        choices.sampling.python_is_implied = false;
    } else if (turns_on_pytorch && !choices.sampling.samples_python) {
        choices.sampling.samples_python = true;
        choices.sampling.python_is_implied = true;
    }
    *settings = (struct session_settings){.agent = choices.settings,
                                          .sampling = choices.sampling,
                                          .size_cap = choices.size_cap,
                                          .domains = arguments_value(request->context, "trace")};
    return NULL;
}

static struct error *edit_plan(const struct session_request *request, struct capture_plan *plan)
{
    CLEANUP(choices_deinit) struct choices choices = {.plan = *plan};
    if (!plan->range_count && !plan->repeats)
        TRY(parse_range_end(STR("stop-shutdown"), &choices.plan));
    TRY(choose(&choices, request->context));
    *plan = choices.plan;
    return NULL;
}

static struct error *edit_job(const struct session_request *request, struct job *job)
{
    CLEANUP(choices_deinit) struct choices choices = {.job = job};
    return choose(&choices, request->context);
}

static const char *chars_or_null(const struct text *text)
{
    return text->length ? text_chars(text) : NULL;
}

static struct session_request begin_request(const struct arguments *arguments)
{
    return (struct session_request){
        .listener = &telling_listener,
        .answer_ns = DEFAULT_ANSWER_NS,
        .nsys_patience_ns = DEFAULT_NSYS_PATIENCE_NS,
        .watch.counts_container = true,
        .starts_later = arguments_enabled(arguments, "start-later"),
        .is_cycled = arguments_value(arguments, "every"),
        .is_strict = arguments_enabled(arguments, "strict"),
        .wants_stats = arguments_enabled(arguments, "stats"),
        .leaves_no_receipt = is_called_as_nsys(), // Its launcher never asks.
        .names_output = arguments_value(arguments, "output"),
        .names_kill = arguments_value(arguments, "kill"),
        .names_variables = arguments_value(arguments, "env-var"),
        .names_keep_last = arguments_value(arguments, "keep-last"),
        .names_nvtx_trigger = str_is(str_from(arguments_value(arguments, "capture-range")), "nvtx"),
        .context = arguments,
        .edit_plan = edit_plan,
        .edit_settings = edit_settings,
        .edit_job = edit_job,
        .make_nsys_words = make_nsys_words,
    };
}

struct error *options_parse(struct options *options, const struct arguments *arguments)
{
    CLEANUP(choices_deinit) struct choices choices = {.options.request = begin_request(arguments)};
    TRY(cycle_check(arguments));
    TRY(choose(&choices, arguments));
    if (choices.options.new_session.length && choices.options.old_session.length)
        return error_usage("give --session or --session-new, not both");
    if (arguments_value(arguments, "snapshot-on") && !choices.options.request.names_keep_last)
        return error_usage("--snapshot-on needs --keep-last, such as --keep-last 60s");
    // The cycle's process finds the session by its name.
    if (choices.options.request.is_cycled && arguments->operands.count &&
        !choices.options.new_session.length && !choices.options.old_session.length)
        text_format(&choices.options.new_session, "cycle-%d", getpid());
    if (choices.unset_variables.length)
        say("not set, and so empty in the name: %s", choices.unset_variables.bytes);
    *options = choices.options;
    choices.options = (struct options){0};
    options->request.new_name = chars_or_null(&options->new_session);
    options->request.old_name = chars_or_null(&options->old_session);
    options->request.ignored = chars_or_null(&options->ignored);
    options->request.nsys_exports = chars_or_null(&options->nsys_exports);
    return NULL;
}

struct error *options_parse_alone(struct options *options, const struct arguments *arguments)
{
    if (arguments->operands.count)
        return error_usage("unexpected '%s'; a session is named with --session",
                           arguments->operands.items[0]);
    return options_parse(options, arguments);
}

void options_deinit(struct options *options)
{
    text_deinit(&options->new_session);
    text_deinit(&options->old_session);
    text_deinit(&options->ignored);
    text_deinit(&options->nsys_exports);
}

void options_await_start(const struct options *options)
{
    if (!options->start_at_wall_ns)
        return;
    int64_t late_ns = wall_clock_ns() - options->start_at_wall_ns;
    if (late_ns > 0)
        say("--at was %.3f s ago, so it takes effect now", (double)late_ns / SECONDS);
    struct timespec moment = timespec_from_ns(options->start_at_wall_ns);
    while (clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &moment, NULL) == EINTR)
        ;
}

struct error *parse_pid(const struct arguments *arguments, int *pid)
{
    const char *text = arguments_value(arguments, "pid");
    int64_t number = 0;
    if (text)
        TRY(error_wrap(parse_integer(str_from(text), 1, INT32_MAX, &number), "--pid"));
    *pid = (int)number;
    return NULL;
}
