// The GPU needs a moment between two kernels, even where both are queued.
#include "analyze/rules/rule.h"

static void describe(struct text *out, const struct job_graph *job, const struct finding *finding)
{
    (void)job;
    text_format(out, "The GPU spent %s between kernels that were already queued, in %s.",
                in_words((double)finding->cost).text,
                counted(whole_ns(finding->sums.count), "gap", "gaps").text);
}

const struct rule kernel_gaps_rule = {
    .key = "kernel_gaps",
    .title = "Kernels are so short that the gaps between them count",
    .causes = CAUSE(KERNEL_GAP),
    .factor = 0.5,
    .assumes = "there were half as many",
    .describe = describe,
    .advice = "Run fewer, larger kernels: fuse them, or raise the batch size.",
};
