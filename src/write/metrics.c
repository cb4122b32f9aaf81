#include "write/metrics.h"

#include "base/deadline.h"

static void describe(struct text *out, const char *name, const char *type, const char *help)
{
    text_format(out, "# HELP warpline_%1$s %3$s\n# TYPE warpline_%1$s %2$s\n", name, type, help);
}

static struct error *put_ranks(const struct job_graph *job, struct text *out)
{
    describe(out, "step_seconds", "gauge", "A rank's median step in the newest capture.");
    CLEANUP(map_deinit) struct map written = {0};
    for (size_t place = 0; place < job->facts->count; place++) {
        int64_t rank = most(process_at(job, place)->rank, 0);
        struct step_run steps;
        if (!job->processes[place].takes_part || map_find(&written, (uint64_t)rank))
            continue;
        TRY(map_put(&written, (uint64_t)rank, 0));
        TRY(working_steps(&job->facts->items[place].steps, &steps));
        text_format(out, "warpline_step_seconds{rank=\"%" PRId64 "\"} %.9g\n", rank,
                    steps.median / SECONDS);
    }
    return NULL;
}

static struct error *put_budget(const struct job_graph *job, struct text *out)
{
    CLEANUP(free_pointer) budget rows = {0};
    double times[CATEGORY_COUNT] = {0};
    TRY(make_budget(job, false, &rows));
    for (size_t i = 0; i < rows.count; i++)
        times[rows.items[i].category] += (double)rows.items[i].time;
    describe(out, "budget_seconds", "gauge", "The mean step along its critical path.");
    for (size_t i = 0; i < CATEGORY_COUNT; i++)
        text_format(out, "warpline_budget_seconds{category=\"%s\"} %.9g\n", category_names[i],
                    times[i] / SECONDS);
    return NULL;
}

static void put_gains(const finding_list *findings, struct text *out)
{
    describe(out, "finding_gain_seconds", "gauge", "What a rule's best fix would take off a step.");
    for (const struct rule *const *rule = rules; *rule; rule++) {
        int64_t gain = 0;
        for (size_t i = 0; i < findings->count; i++)
            if (findings->items[i].rule == *rule)
                gain = most(gain, findings->items[i].gain);
        if (gain > 0)
            text_format(out, "warpline_finding_gain_seconds{rule=\"%s\"} %.9g\n", (*rule)->key,
                        (double)gain / SECONDS);
    }
}

struct error *write_metrics(const struct job_diagnosis *diagnosis, double moment,
                            struct cycle_counts counts, struct text *out)
{
    describe(out, "captures_total", "counter", "The cycle's captures since it began.");
    text_format(out,
                "warpline_captures_total{outcome=\"taken\"} %" PRId64 "\n"
                "warpline_captures_total{outcome=\"failed\"} %" PRId64 "\n"
                "warpline_captures_total{outcome=\"yielded\"} %" PRId64 "\n",
                counts.taken, counts.failed, counts.yielded);
    if (!diagnosis)
        return text_check(out);
    const struct job_graph *job = &diagnosis->job;
    describe(out, "capture_timestamp_seconds", "gauge", "When the newest capture began.");
    text_format(out, "warpline_capture_timestamp_seconds %.3f\n", moment);
    describe(out, "dropped_events", "gauge", "Events that the newest capture lost.");
    text_format(out, "warpline_dropped_events %" PRIu64 "\n", trace_dropped(job->trace));
    describe(out, "captured_steps", "gauge", "Whole steps in the newest capture.");
    text_format(out, "warpline_captured_steps %zu\n", diagnosis->steps);
    if (!job->has_loop)
        return text_check(out);
    TRY(put_ranks(job, out));
    TRY(put_budget(job, out));
    put_gains(&diagnosis->findings, out);
    if (diagnosis->mfu > 0) {
        describe(out, "mfu_ratio", "gauge", "The median step's share of the GPU's peak rate.");
        text_format(out, "warpline_mfu_ratio %.4g\n", diagnosis->mfu / 100);
    }
    return text_check(out);
}
