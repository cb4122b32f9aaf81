// What a list of steps says as a whole: which count, which are warm-up, and how much they may vary.
#include "base/median.h"
#include "model/steps.h"
#include "model/thresholds.h"

#include <math.h>

struct error *working_steps(const step_list *steps, struct step_run *out)
{
    size_t first = 0, end = steps->count;
    while (first < end && steps->items[first].gpu_operations == 0)
        first++;
    while (first < end && steps->items[end - 1].gpu_operations == 0)
        end--;
    first = first < end ? first : 0;
    *out = (struct step_run){0};
    CLEANUP(free_pointer) ARRAY(int64_t) durations = {0};
    for (size_t i = first; i < end; i++)
        TRY(ARRAY_PUSH(&durations, steps->items[i].duration));
    if (durations.count > 0)
        *out = (struct step_run){.items = steps->items + first,
                                 .count = durations.count,
                                 .median = median_of(durations.items, durations.count)};
    return NULL;
}

// A server's prefill is slower than its decoding, and no warm-up.
static bool is_like_warm_up(const struct step_run *run, const struct step *step)
{
    if (step->expected > 0)
        return (double)step->duration > WARM_UP_FACTOR * (double)step->expected;
    return (double)step->duration > WARM_UP_FACTOR * run->median &&
           step->phase == run->items[run->count / 2].phase;
}

size_t warm_up_steps(const struct step_run *run)
{
    size_t count = 0;
    while (count < run->count && is_like_warm_up(run, &run->items[count]))
        count++;
    return count <= MOST_WARM_UP_STEPS ? count : 0;
}

struct error *measure_tolerance(const struct step_run *run, double *out)
{
    CLEANUP(free_pointer) ARRAY(int64_t) distances = {0};
    for (size_t i = 0; i < run->count; i++)
        TRY(ARRAY_PUSH(&distances,
                       (int64_t)fmin(fabs((double)run->items[i].duration - run->median), 0x1p62)));
    *out = run->count < 3 ? INFINITY
                          : fmax(OUTLIER_DEVIATIONS * median_of(distances.items, distances.count),
                                 run->median * OUTLIER_SHARE);
    return NULL;
}

double step_mfu(const struct step *step)
{
    return step->duration > 0 && step->ideal <= step->duration
               ? (double)step->ideal * 100 / (double)step->duration
               : 0;
}

double step_mfu_share(const struct step *step)
{
    return step->gpu_busy > 0 ? fmin((double)step->counted * 100 / (double)step->gpu_busy, 100) : 0;
}

const struct step *middle_step(const struct step_run *run)
{
    const struct step *nearest = run->items;
    for (size_t i = 0; i < run->count; i++)
        if (fabs((double)run->items[i].duration - run->median) <
            fabs((double)nearest->duration - run->median))
            nearest = &run->items[i];
    return nearest;
}
