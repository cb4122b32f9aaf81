// A framework's compiler runs after the first step.
#include "analyze/rules/rule.h"

static void describe(struct text *out, const struct job_graph *job, const struct finding *finding)
{
    describe_host_time(out, job, finding, "compiled code, after the first step");
}

const struct rule recompilation_rule = {
    .key = "recompilation",
    .title = "Code is compiled inside the loop",
    .causes = CAUSE(COMPILING),
    .factor = 0,
    .deletes_its_time = true,
    .assumes = "nothing were compiled after the first step",
    .describe = describe,
    .advice = "Keep shapes steady by padding, or compile each shape before the loop.",
    .advice_for_pytorch = "See why with TORCH_LOGS=recompiles. Keep shapes steady by padding, or "
                          "mark the sizes that change as dynamic.",
    .advice_for_jax =
        "See why with JAX_EXPLAIN_CACHE_MISSES=1. Keep shapes and static arguments steady.",
};
