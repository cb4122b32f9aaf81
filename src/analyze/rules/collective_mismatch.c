// Ranks disagree on a collective's operation, size or type, or on the order of their collectives.
#include "analyze/rules/blamed.h"

static enum urgency urgency(const struct finding *finding)
{
    (void)finding;
    return URGENCY_MISMATCH;
}

static struct error *find(struct job_graph *job, finding_list *out)
{
    TRY(find_blamed(job, &collective_mismatch_rule, BLAME_MISMATCH, out));
    return find_blamed(job, &collective_mismatch_rule, BLAME_DEADLOCK, out);
}

const struct rule collective_mismatch_rule = {
    .key = "collective_mismatch",
    .title = "The ranks disagree on their collectives",
    .find = find,
    .describe = describe_blamed,
    .place = place_blamed,
    .advice = "Make all ranks call the same collectives in the same order.",
    .fitting_advice = advice_for_blamed,
    .urgency = urgency,
};
