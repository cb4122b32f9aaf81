#include "cli/message.h"
#include "cli/reading/commands.h"
#include "cli/reading/diagnosed.h"
#include "cli/reading/output.h"
#include "write/findings.h"

static struct error *analyze(const struct arguments *arguments)
{
    CLEANUP(input_deinit) struct input input = {0};
    TRY(input_from_arguments(arguments, &input));
    CLEANUP(diagnosed_deinit) struct diagnosed job = {0};
    TRY(diagnose_input(&input, arguments_value(arguments, "step-range"), &job));
    CLEANUP(text_deinit) struct text text = {0};
    if (arguments_enabled(arguments, "json"))
        write_findings_json(&job.diagnosis, 0, &(struct json){.out = &text}, NULL);
    else
        TRY(write_findings_text(&job.diagnosis, &text));
    return print_text(&text);
}

static int run_analyze(const struct arguments *arguments)
{
    return say_error(analyze(arguments));
}

static const struct flag analyze_flags[] = {
    {.name = "json", .value = VALUE_NONE, .about = "Print a JSON array"},
    {0},
};

const struct command analyze_command = {
    .name = "analyze",
    .operands = "TRACE...",
    .about = "Say what to fix, where, and what each fix would gain",
    .flags = {analyze_flags, step_flags, filter_flags},
    .run = run_analyze,
};
