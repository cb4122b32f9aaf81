// Kernels with a known limit that no other rule explains: how far they are from it, and where.
#include "analyze/rules/rule.h"

// A flaw that is too small for its own rule leaves its kernels to this one.
static bool claims(const struct job_graph *job, const struct account *account)
{
    (void)job;
    return account->ideal > 0 && ideal_share(account) < WELL_TUNED_SHARE;
}

static struct error *change(const struct job_graph *job, const struct finding *finding,
                            struct change_set *out)
{
    for (size_t i = 0; i < finding->accounts.count; i++)
        out->factors[finding->accounts.items[i]] *=
            (1 + ideal_share(job->accounts.items[finding->accounts.items[i]].row)) / 2;
    return NULL;
}

static void describe(struct text *out, const struct job_graph *job, const struct finding *finding)
{
    text_format(out, "%s", counted(whole_ns(finding->sums.count), "kernel", "kernels").text);
    if (finding->subject)
        text_format(out, " of the kind %s", subject_text(job, finding));
    text_format(
        out,
        " ran for %s, at %.1f%% of the peak. Well-tuned ones reach %.0f%% or more. The longest is ",
        in_words(finding->sums.total).text,
        finding->sums.ideal * 100 / fmax(finding->sums.total, 1), WELL_TUNED_SHARE * 100);
    append_short_name(out, names_text(job->trace->names, finding->largest->example));
    text_format(out, ", on %.200s.", names_text(job->trace->names, finding->largest->shapes).bytes);
}

const struct rule far_from_peak_rule = {
    .key = "far_from_peak",
    .title = "Kernels run far from the GPU's peak",
    .causes = ~(cause_set)0,
    .claims = claims,
    .group_of = by_subject,
    .is_last_resort = true,
    .change = change,
    .assumes = "their time beyond the peak were halved",
    .describe = describe,
    .advice = "See their shapes and what bounds them with `warpline stats -r roofline_sum`. Larger "
              "batches, sizes that the libraries are tuned for, and a smaller type all bring a "
              "kernel nearer.",
};
