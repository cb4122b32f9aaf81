// Each operator of a chain writes to memory what the next one reads.
#include "analyze/rules/rule.h"

static void describe(struct text *out, const struct job_graph *job, const struct finding *finding)
{
    describe_kernels(
        out, job, finding,
        "of elementwise, reducing and copying operators ran in chains, each through memory");
}

const struct rule unfused_operators_rule = {
    .key = "unfused_operators",
    .title = "Operators that could be one kernel run one by one",
    .causes = CAUSE(UNFUSED_CHAIN),
    .is_of_kernels = true,
    .factor = 0.5,
    .change = fuse_kernels,
    .assumes = "those kernels and their launches took half their time",
    .describe = describe,
    .advice = "Fuse them with torch.compile, or use a fused form of the whole: "
              "torch.nn.functional.rms_norm, a fused rotary embedding or activation, an optimizer "
              "with fused=True.",
};
