#include "cli/reading/diagnosed.h"

struct error *diagnose_input(const struct input *input, const char *step_pattern,
                             struct diagnosed *out)
{
    struct facts_request request = {.wanted = FACTS_GRAPH | FACTS_STEP_DETAILS,
                                    .step_pattern = step_pattern};
    TRY(input_load_facts(input, request, &out->trace, &out->facts));
    return diagnose_job(&out->trace, &out->facts, &out->diagnosis);
}

struct error *diagnose_file(const char *path, struct diagnosed *out)
{
    return diagnose_input(&(struct input){.paths = &path, .path_count = 1, .is_silent = true}, NULL,
                          out);
}

void diagnosed_deinit(struct diagnosed *diagnosed)
{
    job_diagnosis_deinit(&diagnosed->diagnosis);
    job_facts_deinit(&diagnosed->facts);
    trace_deinit(&diagnosed->trace);
}
