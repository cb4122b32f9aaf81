#include "analyze/facts/sampling.h"

#include "analyze/replay/replay.h"
#include "base/median.h"
#include "model/thresholds.h"

#include <stdlib.h>

enum {
    RUNS = 4, // Of usual steps, spread over the loop in case it drifts.
    MOST_OUTLIER_GROUPS = 32,
};

struct outlier {
    int64_t period;
    size_t place;
};

static int compare_outliers(const void *left, const void *right)
{
    const struct outlier *a = left, *b = right;
    return a->period != b->period ? COMPARE(b->period, a->period) : COMPARE(a->place, b->place);
}

// From the longest down, outliers are put in groups of about equal time. The middle one of each
// stands for its group.
static struct error *choose_outliers(const int64_t *periods, size_t count, double longest_usual,
                                     size_t groups, int64_t *stands_for)
{
    CLEANUP(free_pointer) ARRAY(struct outlier) outliers = {0};
    double total = 0, in_group = 0;
    for (size_t i = 0; i < count; i++) {
        if ((double)periods[i] <= longest_usual)
            continue;
        TRY(ARRAY_PUSH(&outliers, (struct outlier){periods[i], i}));
        total += (double)periods[i];
    }
    SORT(&outliers, compare_outliers);
    for (size_t i = 0, first = 0; i < outliers.count; i++) {
        in_group += (double)outliers.items[i].period;
        if (outliers.count > groups && in_group < total / (double)groups && i + 1 < outliers.count)
            continue;
        stands_for[outliers.items[(first + i) / 2].place] = whole_ns(in_group);
        in_group = 0;
        first = i + 1;
    }
    return NULL;
}

// Runs begin at places that depend only on the number of steps, so that ranks choose the same ones.
static void choose_usual(const int64_t *periods, size_t count, double longest_usual, size_t room,
                         int64_t *stands_for)
{
    size_t runs = room >= 2 * RUNS ? RUNS : 1, length = room / runs > 1 ? room / runs - 1 : 1;
    double total = 0, chosen = 0;
    for (size_t run = 0; run < runs; run++) {
        size_t at = count * (4 * run + 1) / (4 * RUNS);
        for (size_t taken = 0, tried = 0; taken < length && tried < count;
             tried++, at = (at + 1) % count) {
            if ((double)periods[at] > longest_usual || periods[at] <= 0 || stands_for[at])
                continue;
            stands_for[at] = periods[at];
            chosen += (double)periods[at];
            taken++;
        }
    }
    for (size_t i = 0; i < count; i++)
        if ((double)periods[i] <= longest_usual)
            total += (double)periods[i];
    for (size_t i = 0; chosen > 0 && i < count; i++)
        stands_for[i] = whole_ns((double)stands_for[i] * total / chosen);
}

struct error *choose_sample(const int64_t *periods, size_t count, size_t room, int64_t *stands_for)
{
    if (count <= room) {
        memcpy(stands_for, periods, count * sizeof *periods);
        return NULL;
    }
    double median = median_of(periods, count);
    for (size_t i = 0; i < count; i++)
        stands_for[i] = whole_ns(fabs((double)periods[i] - median));
    double longest_usual =
        median + fmax(OUTLIER_DEVIATIONS * median_of(stands_for, count), median * OUTLIER_SHARE);
    memset(stands_for, 0, count * sizeof *stands_for);
    size_t groups = (size_t)least((int64_t)room / 6 + 1, MOST_OUTLIER_GROUPS);
    choose_usual(periods, count, longest_usual, room - room / 4, stands_for);
    return choose_outliers(periods, count, longest_usual, groups, stands_for);
}
