#include "analyze/job/compiler_events.h"

static int compare_costs(const void *left, const void *right)
{
    const struct incident *a = ((const struct compiler_event *)left)->incident,
                          *b = ((const struct compiler_event *)right)->incident;
    return a->cost != b->cost ? COMPARE(b->cost, a->cost) : COMPARE(a->start, b->start);
}

struct error *list_compiler_events(const job_facts *job, enum incident_kind kind,
                                   compiler_event_list *out)
{
    CLEANUP(map_deinit) struct map listed = {0};
    for (size_t place = 0; place < job->count; place++) {
        for (size_t i = 0; i < job->items[place].incidents.count; i++) {
            struct compiler_event event = {&job->items[place].incidents.items[i], place};
            if (event.incident->kind != kind)
                continue;
            uint64_t key =
                (uint64_t)event.incident->stack << 32 | (uint32_t)event.incident->subject;
            const uint64_t *known = map_find(&listed, key);
            if (!known) {
                TRY(map_put(&listed, key, out->count));
                TRY(ARRAY_PUSH(out, event));
            } else if (event.incident->cost > out->items[*known].incident->cost) {
                out->items[*known] = event;
            }
        }
    }
    SORT(out, compare_costs);
    return NULL;
}
