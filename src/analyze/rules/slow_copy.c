// Large copies move at less than any sound link allows.
#include "analyze/rules/rule.h"

static bool claims(const struct job_graph *job, const struct account *account)
{
    (void)job;
    return !account->is_one_off && account->count > 0 &&
           account->bytes / account->count >= LARGE_COPY &&
           (double)account->bytes < (double)account->total * SLOW_COPY_RATE;
}

static void describe(struct text *out, const struct job_graph *job, const struct finding *finding)
{
    (void)job;
    text_format(out, "Large copies moved %.3g GB/s, and took %s of the critical path.",
                finding->sums.bytes / fmax(finding->sums.total, 1),
                in_words((double)finding->cost).text);
}

const struct rule slow_copy_rule = {
    .key = "slow_copy",
    .title = "Copies are slow",
    .causes = CAUSE(COPY),
    .claims = claims,
    .shares_its_time = true,
    .factor = 0.5,
    .assumes = "those copies ran twice as fast",
    .describe = describe,
    .advice = "Check the width and generation of the PCIe link (nvidia-smi -q), and keep the "
              "process on the NUMA node next to its GPU.",
};
