// Which push/pop range, or operator, lies within which on its thread.
#pragma once
#include "analyze/timeline.h"

#define NO_PARENT SIZE_MAX

struct nest {
    size_t parent; // A place in the same list.
    size_t latest; // The last item up to this one that nests, or NO_PARENT.
    int64_t level;
    int64_t children;
    int64_t child_time;
};

// `items` are in a timeline's order. Start/end ranges neither have nor are parents. Free `*out`.
MUST_CHECK struct error *nest_items(const item_list *items, struct nest **out);
// The place of the innermost item on `lane` that holds all of that time, or NO_PARENT.
size_t innermost_around(const item_list *items, const struct nest *nests, int64_t lane,
                        int64_t start, int64_t end);
