// Which findings a change did away with, and which it brought.
#include "analyze/diff.h"
#include "analyze/findings/findings.h"

#include <math.h>

// Only a rule that has a finding for each subject is told apart by it.
static struct str subject_of(const struct job_diagnosis *diagnosis, const struct finding *finding)
{
    return names_text(diagnosis->job.trace->names, finding->rule->group_of ? finding->subject : 0);
}

static bool is_compared(const struct finding *finding)
{
    return !finding->is_one_off && !finding->is_repeat && finding->rule != &not_recorded_rule;
}

static bool has_finding(const struct job_diagnosis *diagnosis, const struct rule *rule,
                        struct str subject)
{
    for (size_t i = 0; i < diagnosis->findings.count; i++) {
        const struct finding *finding = &diagnosis->findings.items[i];
        if (finding->rule == rule && is_compared(finding) &&
            str_equal(subject_of(diagnosis, finding), subject))
            return true;
    }
    return false;
}

struct error *compare_findings(const struct trace traces[2], const job_facts facts[2],
                               struct diff *diff)
{
    CLEANUP(job_diagnosis_deinit) struct job_diagnosis before = {0};
    CLEANUP(job_diagnosis_deinit) struct job_diagnosis after = {0};
    TRY(diagnose_job(&traces[OLD], &facts[OLD], &before));
    TRY(diagnose_job(&traces[NEW], &facts[NEW], &after));
    const struct job_diagnosis *sides[] = {&before, &after};
    for (size_t side = OLD; side <= NEW; side++) {
        const struct job_graph *job = &sides[side]->job;
        for (size_t i = 0; i < sides[side]->findings.count; i++) {
            const struct finding *finding = &sides[side]->findings.items[i];
            struct str subject = subject_of(sides[side], finding);
            if (!is_compared(finding) || has_finding(sides[!side], finding->rule, subject))
                continue;
            double predicted = finding->has_gain ? job->step - (double)finding->gain : NAN;
            double steps = before.job.has_loop && after.job.has_loop ? job->steps : 1;
            TRY(ARRAY_PUSH(&diff->findings,
                           (struct finding_change){.side = side,
                                                   .rule = finding->rule->key,
                                                   .title = finding->rule->title,
                                                   .subject = subject,
                                                   .cost = (double)finding->cost / steps,
                                                   .predicted = predicted * job->steps / steps}));
        }
    }
    return NULL;
}
