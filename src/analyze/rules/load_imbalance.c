// Ranks wait at collectives, and no one rank is the cause.
#include "analyze/rules/rule.h"

static bool is_straggler(const finding_list *findings, size_t place)
{
    for (size_t i = 0; i < findings->count; i++)
        if (findings->items[i].rule == &straggler_rule && !findings->items[i].is_one_off &&
            findings->items[i].place == place)
            return true;
    return false;
}

static bool has_pipeline(const struct job_graph *job)
{
    for (size_t i = 0; i < job->accounts.count; i++) {
        const struct account *row = job->accounts.items[i].row;
        if (row->cause == CAUSE_COLLECTIVE && !row->is_one_off &&
            is_point_to_point(names_text(job->trace->names, row->subject)))
            return true;
    }
    return false;
}

// A pipeline's stages wait by their schedule too, and one step cannot show what recurs.
static bool is_about_work(const struct job_graph *job, const struct finding *finding)
{
    (void)finding;
    return !has_pipeline(job) && job->steps > 1;
}

static const char *fitting_advice(const struct job_graph *job, const struct finding *finding)
{
    if (is_about_work(job, finding))
        return NULL;
    if (has_pipeline(job))
        return "The job has a pipeline, so this may be its bubble, a stage with more work, or "
               "uneven samples. Compare the ranks' Compute in `warpline stats -r rank_sum`.";
    return "Record several steps: in a single one, ranks also wait because their captures began "
           "apart.";
}

static void place(struct text *out, const struct job_graph *job, const struct finding *finding)
{
    (void)job, (void)finding;
    text_append(out, STR("all ranks"));
}

static struct error *find(struct job_graph *job, finding_list *out)
{
    struct finding finding = {.rule = &load_imbalance_rule};
    double waited = 0, longest = 0;
    for (size_t at = 0; at < job->facts->count; at++) {
        double own = job->processes[at].waited_for;
        if (own <= 0 || is_straggler(out, at))
            continue;
        waited += own;
        finding.peers++;
        if (own > longest) {
            const struct lateness *late = &job->waits.ranks.items[at].late[IN_LOOP];
            longest = own;
            finding.place = at;
            finding.start = late->worst_start - late->worst_delay;
            finding.duration = late->worst_delay;
        }
    }
    finding.cost = whole_ns(waited);
    return waited > 0 && waited >= job->step * job->steps * FINDING_SHARE ? ARRAY_PUSH(out, finding)
                                                                          : NULL;
}

static struct error *change(const struct job_graph *job, const struct finding *finding,
                            struct change_set *out)
{
    (void)job;
    (void)finding;
    out->evens_ranks = true;
    return NULL;
}

static void describe(struct text *out, const struct job_graph *job, const struct finding *finding)
{
    (void)job;
    text_format(out,
                "For %s of the critical path, most ranks waited for a late one, and %s in turn. No "
                "one rank explains it.",
                in_words((double)finding->cost).text,
                counted((int64_t)finding->peers, "rank was late", "ranks were late").text);
}

const struct rule load_imbalance_rule = {
    .key = "load_imbalance",
    .title = "Ranks wait for each other in turn",
    .find = find,
    .change = change,
    .can_predict = is_about_work,
    .fitting_advice = fitting_advice,
    .assumes = "no rank came later to a collective than the median one",
    .describe = describe,
    .place = place,
    .advice = "Even out the work of each step among the ranks: sort or pack samples by their "
              "length, or balance the experts. `warpline stats -r rank_sum` shows who waited.",
};
