// Live tensors pin segments that are mostly free.
#include "analyze/rules/memory_faults.h"

static struct error *find(struct job_graph *job, finding_list *out)
{
    return find_memory_fault(job, &fragmentation_rule, INCIDENT_FRAGMENTATION, out);
}

const struct rule fragmentation_rule = {
    .key = "fragmentation",
    .title = FRAGMENTATION_TITLE,
    .find = find,
    .describe = describe_memory_fault,
    .advice = FRAGMENTATION_ADVICE,
    .urgency = urgency_of_memory_fault,
};
