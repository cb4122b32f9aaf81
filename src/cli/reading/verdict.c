#include "cli/reading/after_recording.h"
#include "cli/reading/input.h"
#include "write/findings.h"

#include <stdio.h>

struct error *say_verdict(const char *trace_path)
{
    struct input input = {.paths = &trace_path, .path_count = 1, .is_silent = true};
    CLEANUP(trace_deinit) struct trace trace = {0};
    CLEANUP(job_facts_deinit) job_facts job = {0};
    CLEANUP(job_diagnosis_deinit) struct job_diagnosis diagnosis = {0};
    CLEANUP(text_deinit) struct text text = {0};
    TRY(input_load_facts(&input, (struct facts_request){.wanted = FACTS_GRAPH | FACTS_STEP_DETAILS},
                         &trace, &job));
    TRY(diagnose_job(&trace, &job, &diagnosis));
    write_short_verdict(&diagnosis, &text);
    TRY(text_check(&text));
    fputs(text_chars(&text), stderr);
    return NULL;
}
