#include "analyze/like_batches.h"

#include "model/serving.h"
#include "model/thresholds.h"

static bool is_comparable(const struct batch_fit *fit, const struct timed_run *run)
{
    double all = 0, known = 0;
    for (size_t i = run->warm_up; i < run->batches.count; i++) {
        all += run->periods.items[i];
        if (expected_time(fit, &run->batches.items[i]) > 0)
            known += run->periods.items[i];
    }
    return known > 0 && known >= all * LEAST_COMPARED_SHARE;
}

static double mean_expected(const struct batch_fit *fit, const struct timed_run *run)
{
    double sum = 0, count = 0;
    for (size_t i = run->warm_up; i < run->batches.count; i++) {
        double expected = expected_time(fit, &run->batches.items[i]);
        sum += expected;
        count += expected > 0;
    }
    return sum / count;
}

// The mean period becomes `usual`, times the ratio of the run's time to the time expected of it.
// Steps of which nothing is expected are dropped.
static void level_run(const struct batch_fit *fit, double usual, struct timed_run *run)
{
    double scale = usual / mean_expected(fit, run);
    size_t kept = 0, warm_up = 0;
    for (size_t i = 0; i < run->batches.count; i++) {
        double expected = expected_time(fit, &run->batches.items[i]);
        if (expected == 0)
            continue;
        run->periods.items[kept++] = usual + (run->periods.items[i] - expected) * scale;
        warm_up += i < run->warm_up;
    }
    run->periods.count = kept;
    run->warm_up = warm_up;
    run->is_levelled = true;
}

struct error *level_batches(struct timed_run *runs, size_t count)
{
    CLEANUP(batch_fit_deinit) struct batch_fit fit = {0};
    TRY(batch_fit_init(&fit, runs->batches.items, runs->batches.count));
    for (size_t i = 0; i < count; i++)
        if (!is_comparable(&fit, &runs[i]))
            return NULL;
    double usual = mean_expected(&fit, runs);
    for (size_t i = 0; i < count; i++)
        level_run(&fit, usual, &runs[i]);
    return NULL;
}
