// A main thread is ready to run, and no core is free.
#include "analyze/rules/rule.h"

// The counter is that of the process that waited most. Only where all of the host's processes run
// steps is it sure to have been one that matters.
static bool is_of_the_steps(const struct job_graph *job, const struct finding *finding)
{
    for (size_t place = 0; place < job->facts->count; place++) {
        const struct facts *facts = &job->facts->items[place];
        bool has_run = facts->accounts.count > 0 || facts->sums.count > 0;
        for (size_t i = 0; !job->processes[place].takes_part && !has_run && i < job->unended.count;
             i++)
            has_run = job->unended.items[i].process == facts->process;
        if (has_run && !job->processes[place].takes_part &&
            process_at(job, place)->host == process_at(job, finding->place)->host)
            return false;
    }
    return true;
}

static struct error *find(struct job_graph *job, finding_list *out)
{
    // A throttled thread counts as waiting for a CPU too.
    for (size_t i = 0; i < out->count; i++)
        if (out->items[i].rule == &cpu_quota_rule)
            return NULL;
    return find_incidents(job, &cpu_contention_rule, INCIDENT_CPU_WAIT, is_beyond_noise, out);
}

static struct error *change(const struct job_graph *job, const struct finding *finding,
                            struct change_set *out)
{
    return remove_lost_share(job, finding, CATEGORY_HOST, out);
}

static void describe(struct text *out, const struct job_graph *job, const struct finding *finding)
{
    text_format(out, "For about %s, a main thread was ready to run and had no CPU.",
                in_words((double)finding->cost).text);
    if (!is_of_the_steps(job, finding))
        text_append(out, STR(" The counter does not say whose, and it may have been a helper's "
                             "that holds no step up."));
}

const struct rule cpu_contention_rule = {
    .key = "cpu_contention",
    .title = "The job waits for a CPU",
    .find = find,
    .change = change,
    .can_predict = is_of_the_steps,
    .assumes = "that waiting is spread evenly, and there were none",
    .describe = describe,
    .place = place_container,
    .advice = "Run fewer threads and workers than there are cores, or ask for more cores, or for "
              "cores of your own.",
};
