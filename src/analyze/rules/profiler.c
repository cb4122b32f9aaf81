// The profiler says that it held the job up.
#include "analyze/rules/rule.h"

static void describe(struct text *out, const struct job_graph *job, const struct finding *finding)
{
    describe_host_time(out, job, finding, "did the profiler's own work");
}

const struct rule profiler_rule = {
    .key = "profiler",
    .title = "The profiler itself takes time",
    .causes = CAUSE(PROFILER),
    .factor = 0,
    .deletes_its_time = true,
    .assumes = "the profiler took none",
    .describe = describe,
    .advice = "Record less: fewer sources, no stacks, or a shorter time. The job does not have "
              "this cost when it is not profiled.",
};
