// PyTorch's allocator refused a request.
#include "analyze/rules/memory_faults.h"

static struct error *find(struct job_graph *job, finding_list *out)
{
    return find_memory_fault(job, &out_of_memory_rule, INCIDENT_OUT_OF_MEMORY, out);
}

const struct rule out_of_memory_rule = {
    .key = "out_of_memory",
    .title = OUT_OF_MEMORY_TITLE,
    .find = find,
    .describe = describe_memory_fault,
    .advice = OUT_OF_MEMORY_ADVICE,
    .urgency = urgency_of_memory_fault,
};
