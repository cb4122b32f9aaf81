// Ranks wait in a collective for one that has not come to it, or that left no record.
#include "analyze/rules/blamed.h"

static enum urgency urgency(const struct finding *finding)
{
    (void)finding;
    return URGENCY_MISSING_RANK;
}

static struct error *find(struct job_graph *job, finding_list *out)
{
    TRY(find_blamed(job, &missing_collective_rule, BLAME_NEVER_ENTERED, out));
    return find_blamed(job, &missing_collective_rule, BLAME_NO_RECORD, out);
}

const struct rule missing_collective_rule = {
    .key = "missing_collective",
    .title = "A rank is missing from a collective",
    .find = find,
    .describe = describe_blamed,
    .place = place_blamed,
    .advice = "See what that rank was doing instead, in its log and with `warpline stacks`.",
    .fitting_advice = advice_for_blamed,
    .urgency = urgency,
};
