#include "cli/message.h"
#include "cli/reading/commands.h"
#include "cli/reading/input.h"
#include "write/findings.h"

static struct error *analyze(const struct arguments *arguments)
{
    CLEANUP(input_deinit) struct input input = {0};
    TRY(input_from_arguments(arguments, &input));
    struct selection selection = {0};
    facts_select(ALL_FACTS, &selection);
    CLEANUP(trace_deinit) struct trace trace = {0};
    TRY(input_load(&input, selection, &trace));
    CLEANUP(job_facts_deinit) job_facts job = {0};
    TRY(facts_gather(&trace, ALL_FACTS, arguments_value(arguments, "step-range"), &job));
    CLEANUP(free_pointer) finding_list findings = {0};
    TRY(list_findings(&trace, &job, &findings));
    CLEANUP(text_deinit) struct text text = {0};
    if (arguments_enabled(arguments, "json"))
        write_findings_json(&trace, &findings, &(struct json){&text}, NULL);
    else
        write_findings_text(&trace, &findings, &text);
    return print_text(&text);
}

static int run_analyze(const struct arguments *arguments)
{
    return say_error(analyze(arguments));
}

static const struct flag analyze_flags[] = {
    {"json", 0, VALUE_NONE, NULL, "Print a JSON array"},
    {0},
};

const struct command analyze_command = {
    .name = "analyze",
    .operands = "TRACE...",
    .about = "Say what to fix, ranked by the time that it costs",
    .flags = {analyze_flags, step_flags, filter_flags},
    .run = run_analyze,
};
