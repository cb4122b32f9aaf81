#include "analyze/nesting.h"

struct error *nest_items(const item_list *items, struct nest **out)
{
    struct nest *nests = calloc(items->count + 1, sizeof *nests);
    if (!nests)
        return &error_no_memory;
    size_t open = NO_PARENT;
    for (size_t i = 0; i < items->count; i++) {
        const struct item *item = &items->items[i];
        nests[i] = (struct nest){NO_PARENT, open};
        if (item->batch->kind == EVENT_NVTX_STARTEND)
            continue;
        while (open != NO_PARENT &&
               (items->items[open].lane != item->lane || items->items[open].end < item->end))
            open = nests[open].parent;
        if (open != NO_PARENT) {
            nests[i] = (struct nest){open, .level = nests[open].level + 1};
            nests[open].children++;
            nests[open].child_time += item_duration(item);
        }
        nests[i].latest = open = i;
    }
    *out = nests;
    return NULL;
}

size_t innermost_around(const item_list *items, const struct nest *nests, int64_t lane,
                        int64_t start, int64_t end)
{
    const struct item *all = items->items;
    size_t begun = PARTITION_POINT(
        at, 0, items->count, all[at].lane != lane ? all[at].lane < lane : all[at].start <= start);
    size_t place = begun ? nests[begun - 1].latest : NO_PARENT;
    while (place != NO_PARENT && all[place].lane == lane && all[place].end < end)
        place = nests[place].parent;
    return place != NO_PARENT && all[place].lane == lane ? place : NO_PARENT;
}
