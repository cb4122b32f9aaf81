#include "schedule.h"
#include "../job/util.h"

#include <stdbool.h>
#include <stdlib.h>

static int compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int by_thread_outermost_first(const void *left, const void *right)
{
    const struct call_record *a = left;
    const struct call_record *b = right;
    if (a->thread != b->thread)
        return compare(a->thread, b->thread);
    if (a->start != b->start)
        return compare(a->start, b->start);
    return a->end != b->end ? compare(b->end, a->end) : compare(b->kind, a->kind);
}

static int by_correlation(const void *left, const void *right)
{
    const struct tape_record *a = left;
    const struct tape_record *b = right;
    return a->correlation != b->correlation ? compare(a->correlation, b->correlation)
                                            : compare(a->start, b->start);
}

static int by_time(const void *left, const void *right)
{
    const struct step *a = left;
    const struct step *b = right;
    return a->time != b->time ? compare(a->time, b->time) : compare(a->order, b->order);
}

static void sort(void *items, size_t count, size_t size, int (*order)(const void *, const void *))
{
    if (count)
        qsort(items, count, size, order);
}

static void add(struct schedule *schedule, struct step step)
{
    step.order = schedule->count;
    schedule->steps = grow(schedule->steps, schedule->count, sizeof step);
    schedule->steps[schedule->count++] = step;
}

static void claim_work(const struct tape *tape, bool *claimed, struct step *step)
{
    uint32_t correlation = step->call->correlation;
    size_t first = 0;
    for (size_t end = tape->work_count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (tape->work[middle].correlation < correlation)
            first = middle + 1;
        else
            end = middle;
    }
    for (size_t i = first;
         i < tape->work_count && tape->work[i].correlation == correlation && !claimed[i]; i++) {
        claimed[i] = true;
        step->work = &tape->work[first];
        step->work_count++;
    }
}

static void add_calls(struct schedule *schedule, const struct tape *tape, bool *claimed)
{
    size_t *open = need(calloc(tape->call_count + 1, sizeof *open));
    size_t depth = 0;
    for (size_t i = 0; i <= tape->call_count; i++) {
        const struct call_record *call = i < tape->call_count ? &tape->calls[i] : NULL;
        for (; depth > 0; depth--) {
            const struct call_record *outer = &tape->calls[open[depth - 1]];
            if (call && call->thread == outer->thread && call->start < outer->end) {
                if (call->end > outer->end)
                    die("calls %u and %u overlap", outer->correlation, call->correlation);
                break;
            }
            add(schedule, (struct step){.time = outer->end,
                                        .thread = outer->thread,
                                        .type = STEP_LEAVE,
                                        .call = outer});
        }
        if (!call)
            break;
        struct step enter = {
            .time = call->start, .thread = call->thread, .type = STEP_ENTER, .call = call};
        claim_work(tape, claimed, &enter);
        add(schedule, enter);
        open[depth++] = i;
    }
    free(open);
}

struct schedule schedule_make(struct tape *tape)
{
    struct schedule schedule = {0};
    sort(tape->calls, tape->call_count, sizeof *tape->calls, by_thread_outermost_first);
    sort(tape->work, tape->work_count, sizeof *tape->work, by_correlation);

    bool *claimed = need(calloc(tape->work_count + 1, sizeof *claimed));
    add_calls(&schedule, tape, claimed);
    for (size_t i = 0; i < tape->work_count; i++)
        if (!claimed[i] && tape->work[i].start)
            add(&schedule, (struct step){.time = tape->work[i].start,
                                         .thread = tape->pid,
                                         .type = STEP_WORK,
                                         .work = &tape->work[i],
                                         .work_count = 1});
    free(claimed);
    for (size_t i = 0; i < tape->nvtx_count; i++)
        add(&schedule, (struct step){.time = tape->nvtx[i].time,
                                     .thread = tape->nvtx[i].thread,
                                     .type = STEP_NVTX,
                                     .nvtx = &tape->nvtx[i]});
    sort(schedule.steps, schedule.count, sizeof *schedule.steps, by_time);
    return schedule;
}
