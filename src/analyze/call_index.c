#include "analyze/call_index.h"

enum {
    MAX_IDS_PER_CALL = 16
};

static uint64_t id_of(const struct item *call)
{
    return (uint64_t)item_value(call, FIELD_CORRELATION);
}

struct error *call_index_build(struct call_index *index, const item_list *calls)
{
    uint64_t lowest = UINT64_MAX, highest = 0;
    for (size_t i = 0; i < calls->count; i++) {
        uint64_t id = id_of(&calls->items[i]);
        lowest = id && id < lowest ? id : lowest;
        highest = id > highest ? id : highest;
    }
    *index = (struct call_index){calls->items, lowest};
    if (highest >= lowest && highest - lowest < calls->count * MAX_IDS_PER_CALL &&
        calls->count < UINT32_MAX) {
        index->range = highest - lowest + 1;
        index->dense = calloc(index->range, sizeof *index->dense);
        if (!index->dense)
            return &error_no_memory;
    }
    // Backwards, so that a runtime call wins over a driver call in it that shares its id.
    for (size_t i = calls->count; i-- > 0;) {
        uint64_t id = id_of(&calls->items[i]);
        if (id && index->dense)
            index->dense[id - lowest] = (uint32_t)i + 1;
        else if (id)
            TRY(map_put(&index->sparse, id, i));
    }
    return NULL;
}

void call_index_deinit(struct call_index *index)
{
    free(index->dense);
    map_deinit(&index->sparse);
}

const struct item *call_index_find(const struct call_index *index, int64_t correlation)
{
    uint64_t offset = (uint64_t)correlation - index->lowest;
    if (offset < index->range)
        return index->dense[offset] ? &index->calls[index->dense[offset] - 1] : NULL;
    const uint64_t *place = map_find(&index->sparse, (uint64_t)correlation);
    return place ? &index->calls[*place] : NULL;
}
