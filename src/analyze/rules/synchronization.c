// The job waits for the GPU inside its loop, and the GPU has nothing to do until the next launch.
#include "analyze/rules/rule.h"

// The advice deletes the calls, so the change does too, with their copies and their waits. The
// launches that follow them stay.
static struct error *change(const struct job_graph *job, const struct finding *finding,
                            struct change_set *out)
{
    for (size_t i = 0; i < finding->accounts.count; i++)
        if (job->accounts.items[finding->accounts.items[i]].row->cause != CAUSE_RESTART)
            out->factors[finding->accounts.items[i]] = 0;
    return NULL;
}

static void describe(struct text *out, const struct job_graph *job, const struct finding *finding)
{
    int64_t call = finding->largest->subject;
    for (size_t i = 0; !call && i < finding->accounts.count; i++)
        call = job->accounts.items[finding->accounts.items[i]].row->subject;
    text_format(out,
                "The GPU ran out of work in calls of %s. Reading values back and restarting its "
                "queue took %s of the critical path.",
                call ? names_text(job->trace->names, call).bytes : "a copy to the host",
                in_words((double)finding->cost).text);
}

const struct rule synchronization_rule = {
    .key = "synchronization",
    .title = "Synchronising drains the GPU's queue",
    .causes = CAUSE(WAIT) | CAUSE(RESTART) | CAUSE(READ_BACK),
    .change = change,
    .deletes_its_time = true,
    .assumes = "those calls were gone",
    .describe = describe,
    .advice = "Keep results on the GPU and read them less often. Order streams with events, and "
              "not by synchronising the host.",
    .advice_for_pytorch =
        "Keep results on the GPU and read them less often. Look for .item(), .cpu(), printing or "
        "branching on a tensor, and explicit synchronize calls; order streams with events instead.",
    .advice_for_jax = "Keep results on the GPU and read them less often. Look for "
                      "block_until_ready(), device_get(), and printing or branching on an array.",
};
