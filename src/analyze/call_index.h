// One process's calls, by correlation id. A zeroed index is empty.
#pragma once
#include "analyze/timeline.h"
#include "base/map.h"

struct call_index {
    const struct item *calls;
    // Ids mostly count up with few gaps, and an array of them is far quicker than a map.
    uint64_t lowest;
    size_t range;
    uint32_t *dense; // A call's place plus one, or 0.
    struct map sparse;
};

MUST_CHECK struct error *call_index_build(struct call_index *index, const item_list *calls);
void call_index_deinit(struct call_index *index);
const struct item *call_index_find(const struct call_index *index, int64_t correlation); // Or NULL.
