// A line's tensors outlive their step, step after step.
#include "analyze/rules/memory_faults.h"

static struct error *find(struct job_graph *job, finding_list *out)
{
    return find_memory_fault(job, &memory_leak_rule, INCIDENT_MEMORY_LEAK, out);
}

const struct rule memory_leak_rule = {
    .key = "memory_leak",
    .title = MEMORY_LEAK_TITLE,
    .find = find,
    .describe = describe_memory_fault,
    .advice = MEMORY_LEAK_ADVICE,
    .urgency = urgency_of_memory_fault,
};
