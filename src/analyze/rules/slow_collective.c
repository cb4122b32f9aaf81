// Even the fastest large collective moves at less than any sound link allows.
#include "analyze/rules/rule.h"

static bool claims(const struct job_graph *job, const struct account *account)
{
    return !account->is_one_off && job->bus_rate > 0 && job->bus_rate < SLOW_COLLECTIVE_RATE;
}

static const char *caveat(const struct job_graph *job, const struct finding *finding)
{
    return exposed_communication_rule.caveat(job, finding);
}

static void describe(struct text *out, const struct job_graph *job, const struct finding *finding)
{
    text_format(out,
                "No collective of %d MB or more had a bus bandwidth above %.3g GB/s, and "
                "collectives took %s of the critical path.",
                LARGE_COLLECTIVE >> 20, job->bus_rate, in_words((double)finding->cost).text);
}

const struct rule slow_collective_rule = {
    .key = "slow_collective",
    .title = "Collectives are slow",
    .causes = CAUSE(COLLECTIVE),
    .claims = claims,
    .shares_its_time = true,
    .factor = 0.5,
    .assumes = "collectives ran twice as fast",
    .describe = describe,
    .advice =
        "See which link NCCL chose (NCCL_DEBUG=INFO) and what the machine has (nvidia-smi topo "
        "-m). It may be going through TCP or host memory where NVLink or InfiniBand is there.",
    .caveat = caveat,
};
