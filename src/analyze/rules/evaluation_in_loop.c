// Training stops while the model is evaluated.
#include "analyze/rules/rule.h"

static bool claims(const struct job_graph *job, const struct account *account)
{
    return job->has_loop && account->phase == PHASE_EVALUATION && !account->is_one_off;
}

// A job that only evaluates is doing its work.
static bool fits(const struct job_graph *job, const struct finding *finding)
{
    (void)finding;
    for (size_t i = 0; i < job->accounts.count; i++) {
        const struct account *row = job->accounts.items[i].row;
        if (!row->is_one_off && (row->phase == PHASE_BACKWARD || row->phase == PHASE_OPTIMIZER))
            return true;
    }
    return false;
}

static void describe(struct text *out, const struct job_graph *job, const struct finding *finding)
{
    (void)job;
    text_format(out, "Evaluation took %s of the training loop's critical path.",
                in_words((double)finding->cost).text);
}

const struct rule evaluation_in_loop_rule = {
    .key = "evaluation_in_loop",
    .title = "Evaluation holds training up",
    .causes = ~(cause_set)0,
    .claims = claims,
    .fits = fits,
    .factor = 0,
    .deletes_its_time = true,
    .assumes = "it ran outside the loop",
    .describe = describe,
    .advice = "Evaluate less often, on less data, or in a process of its own.",
};
