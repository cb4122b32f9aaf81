// Which range, operator or module lies within which on its thread. Start/end ranges neither have
// nor are parents.
#pragma once
#include "model/model.h"

// Sets the list's `parents`. A start/end range's entry is the last item before it that nests.
MUST_CHECK struct error *nest_items(struct item_list *list);

static inline const struct item *parent_of(const struct item_list *list, const struct item *item)
{
    uint32_t parent = list->parents[item - list->items];
    return parent == NO_ITEM || item->kind == EVENT_NVTX_STARTEND ? NULL : &list->items[parent];
}

// Of the item at `place` and those around it, the innermost that lasts until `end`, or NULL.
const struct item *innermost_from(const struct item_list *list, uint32_t place, int64_t end);
// The innermost item on `thread` that holds all of that time, or NULL. In a list without parents,
// such as the calls, it is found only among the last few to begin.
const struct item *innermost_around(const struct item_list *list, int64_t thread, int64_t start,
                                    int64_t end);

static inline const struct item *innermost_around_item(const struct model *model,
                                                       const struct item_list *list,
                                                       const struct item *item)
{
    return innermost_around(list, item_lane(model, item), item->start, item->end);
}

// A thread, and one that works in turn with it. They may be the same.
struct thread_pair {
    int64_t ids[2];
};
// The innermost item at `time` on either thread. Lowers `until` to when that may change.
const struct item *occupant_at(const struct item_list *list, struct thread_pair threads,
                               int64_t time, int64_t *until);

struct family {
    int64_t level; // From 0.
    int64_t children;
    int64_t child_time;
};

// One for each item of the list. Free `*out`.
MUST_CHECK struct error *describe_families(const struct item_list *list, struct family **out);
