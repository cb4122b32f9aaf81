#include "analyze/findings/blame.h"

enum {
    MAX_THREADS_SEARCHED = 16
};

void blame_deinit(struct blame *blame)
{
    free(blame->range_nests);
    free(blame->operator_nests);
    free(blame->call_nests);
    for (size_t i = 0; i < ACTIVITY_COUNT; i++)
        free(blame->up_to[i].items);
}

bool is_pageable_copy(const struct item *work)
{
    return work->batch->kind == EVENT_MEMCPY &&
           (item_value(work, FIELD_SOURCE_MEMORY) == MEMORY_PAGEABLE ||
            item_value(work, FIELD_TARGET_MEMORY) == MEMORY_PAGEABLE);
}

// A copy of a few bytes fetches a result: what it costs is the wait, which pinning would not end.
static bool is_bulk_pageable(const struct item *work)
{
    return is_pageable_copy(work) && item_value(work, FIELD_BYTES) >= 4096;
}

static struct error *add_activity(struct blame *blame, enum activity activity,
                                  const struct item *item)
{
    for (size_t i = activity; i < ACTIVITY_COUNT; i++)
        TRY(intervals_add(&blame->up_to[i], item->start, item->end));
    return NULL;
}

static struct error *add_by_role(struct blame *blame, const item_list *items)
{
    for (size_t i = 0; i < items->count; i++) {
        const struct item *item = &items->items[i];
        if (item->role == ROLE_COMPILATION || item->role == ROLE_ALLOCATION)
            TRY(add_activity(
                blame, item->role == ROLE_COMPILATION ? ACTIVITY_COMPILING : ACTIVITY_ALLOCATING,
                item));
    }
    return NULL;
}

struct error *blame_init(struct blame *blame, const struct timeline *timeline,
                         const step_list *steps)
{
    *blame = (struct blame){timeline, steps};
    TRY(nest_items(&timeline->ranges, &blame->range_nests));
    TRY(nest_items(&timeline->operators, &blame->operator_nests));
    TRY(nest_items(&timeline->calls, &blame->call_nests));
    TRY(add_by_role(blame, &timeline->calls));
    TRY(add_by_role(blame, &timeline->ranges));
    for (size_t i = 0; i < timeline->launches.count; i++)
        if (is_bulk_pageable(timeline->launches.items[i].work))
            TRY(add_activity(blame, ACTIVITY_COPYING_PAGEABLE, timeline->launches.items[i].call));
    for (size_t i = 0; i < ACTIVITY_COUNT; i++)
        intervals_settle(&blame->up_to[i]);
    return NULL;
}

int64_t time_spent(const struct blame *blame, enum activity activity, int64_t start, int64_t end)
{
    return intervals_overlap(&blame->up_to[activity], start, end) -
           (activity ? intervals_overlap(&blame->up_to[activity - 1], start, end) : 0);
}

const struct item *waiting_call(const struct blame *blame, int64_t thread, int64_t time)
{
    const item_list *calls = &blame->timeline->calls;
    size_t place = innermost_around(calls, blame->call_nests, thread, time, time);
    if (place == NO_PARENT)
        return NULL;
    while (blame->call_nests[place].parent != NO_PARENT)
        place = blame->call_nests[place].parent;
    const struct item *call = &calls->items[place];
    if (call->role == ROLE_WAIT)
        return call;
    // An "asynchronous" copy to pageable memory returns only when it is done.
    const struct launch *launch = next_launch_in(blame->timeline, call, NULL);
    return launch && item_value(launch->work, FIELD_COPY_KIND) == COPY_DEVICE_TO_HOST &&
                   is_pageable_copy(launch->work)
               ? call
               : NULL;
}

// What fills most of a stretch also holds its middle.
static const struct item *occupant_on(const item_list *items, const struct nest *nests,
                                      int64_t thread, int64_t start, int64_t end)
{
    int64_t middle = start + (end - start) / 2;
    for (size_t at = innermost_around(items, nests, thread, middle, middle); at != NO_PARENT;
         at = nests[at].parent)
        if (least(items->items[at].end, end) - most(items->items[at].start, start) >
            (end - start) / 2)
            return &items->items[at];
    return NULL;
}

// Frameworks launch from helper threads, while the ranges that explain a wait are on another.
static const struct item *occupant(const item_list *items, const struct nest *nests,
                                   const struct item *next_call, int64_t start, int64_t end)
{
    const struct item *best =
        next_call ? occupant_on(items, nests, next_call->lane, start, end) : NULL;
    if (best)
        return best;
    for (size_t first = 0, searched = 0; first < items->count && searched < MAX_THREADS_SEARCHED;
         first = lane_end(items, first), searched++) {
        const struct item *found = occupant_on(items, nests, items->items[first].lane, start, end);
        if (found && (!best || item_duration(found) < item_duration(best)))
            best = found;
    }
    return best;
}

static bool holds_a_step(const step_list *steps, const struct item *range)
{
    size_t next = PARTITION_POINT(at, 0, steps->count, steps->items[at].start < range->start);
    return next < steps->count &&
           steps->items[next].start + steps->items[next].duration <= range->end;
}

const struct item *main_occupant(const struct blame *blame, const struct item *next_call,
                                 int64_t start, int64_t end)
{
    const struct timeline *timeline = blame->timeline;
    const struct item *range =
        occupant(&timeline->ranges, blame->range_nests, next_call, start, end);
    if (range && !holds_a_step(blame->steps, range))
        return range;
    const struct item *inner =
        occupant(&timeline->operators, blame->operator_nests, next_call, start, end);
    if (!inner && next_call)
        inner = occupant_on(&timeline->calls, blame->call_nests, next_call->lane, start, end);
    return inner ? inner : range;
}
