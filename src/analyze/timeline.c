#include "analyze/timeline.h"

#include "analyze/call_index.h"
#include "analyze/columns.h"
#include "base/parallel.h"
#include "base/sort.h"

#include <assert.h>

static_assert(BATCH_MAX_EVENTS - 1 <= UINT16_MAX, "an item's row has 16 bits");

void timeline_select(struct selection *selection, kind_set kinds)
{
    selection_add(selection, kinds,
                  LABEL_FIELDS | FIELDS(START, DURATION, PROCESS) |
                      FIELDS(THREAD, DEVICE, CORRELATION, COLLECTIVE));
}

void timelines_deinit(timeline_list *timelines)
{
    for (size_t i = 0; i < timelines->count; i++) {
        struct timeline *timeline = &timelines->items[i];
        free(timeline->work.items);
        free(timeline->calls.items);
        free(timeline->ranges.items);
        free(timeline->operators.items);
        free((void *)timeline->call_of);
        free(timeline->launches.items);
    }
    free(timelines->items);
    *timelines = (timeline_list){0};
}

static struct error *add_item(struct labeller *labeller, const struct batch *batch, size_t row,
                              item_list *list)
{
    struct label label;
    TRY(labeller_find(labeller, label_key_of(batch, row), &label));
    int64_t start = batch_value(batch, FIELD_START, row);
    return ARRAY_PUSH(
        list,
        (struct item){
            .start = start,
            .end = start + batch_value(batch, FIELD_DURATION, row),
            .lane =
                batch_value(batch, GPU_KINDS >> batch->kind & 1 ? FIELD_DEVICE : FIELD_THREAD, row),
            .batch = batch,
            .label = label.id,
            .row = (uint16_t)row,
            .role = batch_value(batch, FIELD_COLLECTIVE, row) ? ROLE_COMMUNICATION : label.role,
        });
}

// Batches arrive in any order, so ties are broken by content: the same trace gives the same table.
static int compare_times(const void *left, const void *right, void *trace)
{
    const struct item *a = left, *b = right;
    int order = COMPARE(a->start, b->start);
    order = order ? order : COMPARE(b->end, a->end);
    order = order ? order : COMPARE(item_value(a, FIELD_PROCESS), item_value(b, FIELD_PROCESS));
    order = order ? order : COMPARE(a->lane, b->lane);
    order =
        order ? order : COMPARE(item_value(a, FIELD_CORRELATION), item_value(b, FIELD_CORRELATION));
    const struct names *names = ((const struct trace *)trace)->names;
    return order ? order : str_compare(names_text(names, a->label), names_text(names, b->label));
}

static int compare_lanes(const void *left, const void *right, void *trace)
{
    int order = COMPARE(((const struct item *)left)->lane, ((const struct item *)right)->lane);
    return order ? order : compare_times(left, right, trace);
}

static void sort_items(item_list *items, int (*compare)(const void *, const void *, void *),
                       const struct trace *trace)
{
    size_t sorted = 1;
    while (sorted < items->count &&
           compare(&items->items[sorted - 1], &items->items[sorted], (void *)trace) <= 0)
        sorted++;
    if (sorted < items->count)
        sort_with(items->items, items->count, sizeof *items->items, compare, (void *)trace);
}

struct error *list_by_start(const struct trace *trace, kind_set kinds, enum kernel_naming naming,
                            item_list *out)
{
    CLEANUP(labeller_deinit) struct labeller labeller = {trace->names, naming};
    FOR_EACH_BIT(kind, kinds)
        FOR_EACH_EVENT(batch, row, trace, kind)
            TRY(add_item(&labeller, batch, row, out));
    sort_items(out, compare_times, trace);
    return NULL;
}

static int compare_launches(const void *left, const void *right)
{
    const struct launch *a = left, *b = right;
    return a->call != b->call ? COMPARE(a->call, b->call) : COMPARE(a->work, b->work);
}

static struct error *join_launches(struct timeline *timeline)
{
    timeline->call_of =
        (const struct item **)calloc(timeline->work.count + 1, sizeof *timeline->call_of);
    if (!timeline->call_of)
        return &error_no_memory;
    CLEANUP(call_index_deinit) struct call_index index = {0};
    if (timeline->work.count > 0)
        TRY(call_index_build(&index, &timeline->calls));
    bool is_sorted = true;
    for (size_t i = 0; i < timeline->work.count; i++) {
        timeline->call_of[i] =
            call_index_find(&index, item_value(&timeline->work.items[i], FIELD_CORRELATION));
        if (!timeline->call_of[i])
            continue;
        size_t count = timeline->launches.count;
        is_sorted &= count == 0 || timeline->launches.items[count - 1].call <= timeline->call_of[i];
        TRY(ARRAY_PUSH(&timeline->launches,
                       (struct launch){timeline->call_of[i], &timeline->work.items[i]}));
    }
    if (!is_sorted)
        SORT(&timeline->launches, compare_launches);
    return NULL;
}

static struct error *sort_list(void *context, size_t piece, size_t worker)
{
    (void)worker;
    struct timeline *timeline = context;
    item_list *lists[] = {&timeline->work, &timeline->calls, &timeline->ranges,
                          &timeline->operators};
    sort_items(lists[piece], compare_lanes, timeline->trace);
    return NULL;
}

static struct error *finish_timeline(void *context, size_t piece, size_t worker)
{
    (void)worker;
    struct timeline *timeline = &((timeline_list *)context)->items[piece];
    TRY(parallel_for(4, sort_list, timeline));
    return join_launches(timeline);
}

static item_list *list_for(struct timeline *timeline, enum event_kind kind)
{
    if (GPU_KINDS >> kind & 1)
        return &timeline->work;
    return kind == EVENT_CUDA_CALL  ? &timeline->calls
           : kind == EVENT_OPERATOR ? &timeline->operators
                                    : &timeline->ranges;
}

static int compare_timelines(const void *left, const void *right)
{
    const struct timeline *a = left, *b = right;
    return compare_processes(a->trace, a->process, b->process);
}

static int compare_first_starts(const void *left, const void *right)
{
    return COMPARE(batch_value(*(struct batch *const *)left, FIELD_START, 0),
                   batch_value(*(struct batch *const *)right, FIELD_START, 0));
}

static struct error *deal_items(const struct trace *trace, enum event_kind kind,
                                struct labeller *labeller, timeline_list *out)
{
    // Taking the batches by time usually leaves nothing to sort.
    CLEANUP(free_pointer) ARRAY(struct batch *) batches = {0};
    TRY(ARRAY_APPEND(&batches, (void *)trace->batches[kind].items, trace->batches[kind].count));
    SORT(&batches, compare_first_starts);
    for (size_t i = 0; i < batches.count; i++) {
        const struct batch *batch = batches.items[i];
        for (size_t row = 0; row < batch->count; row++) {
            uint64_t process = (uint64_t)batch_value(batch, FIELD_PROCESS, row);
            if (process >= out->count)
                return error_new("an event belongs to a process that the trace lacks");
            TRY(add_item(labeller, batch, row, list_for(&out->items[process], kind)));
        }
    }
    return NULL;
}

struct error *timelines_build(const struct trace *trace, kind_set kinds, enum kernel_naming naming,
                              timeline_list *out)
{
    for (size_t process = 0; process < trace->processes.count; process++)
        TRY(ARRAY_PUSH(out, (struct timeline){trace, (int64_t)process}));
    CLEANUP(labeller_deinit) struct labeller labeller = {trace->names, naming};
    FOR_EACH_BIT(kind, kinds)
        TRY(deal_items(trace, kind, &labeller, out));
    SORT(out, compare_timelines);
    return parallel_for(out->count, finish_timeline, out);
}

size_t lane_end(const item_list *items, size_t first)
{
    return PARTITION_POINT(at, first, items->count,
                           items->items[at].lane == items->items[first].lane);
}

int64_t launch_time(const struct timeline *timeline, const struct item *work)
{
    const struct item *call = timeline->call_of[work - timeline->work.items];
    return call ? call->start : work->start;
}

static bool precedes(const struct item *call, const struct item *range)
{
    return call->lane != range->lane ? call->lane < range->lane : call->start < range->start;
}

const struct launch *next_launch_in(const struct timeline *timeline, const struct item *range,
                                    const struct launch *previous)
{
    const struct launch *all = timeline->launches.items;
    size_t count = timeline->launches.count;
    size_t next = previous ? (size_t)(previous - all) + 1
                           : PARTITION_POINT(at, 0, count, precedes(all[at].call, range));
    for (;
         next < count && all[next].call->lane == range->lane && all[next].call->start <= range->end;
         next++)
        if (all[next].call->end <= range->end)
            return &all[next];
    return NULL;
}

void launches_begun_in(const struct timeline *timeline, const struct item *range, size_t *first,
                       size_t *end)
{
    const struct launch *all = timeline->launches.items;
    size_t count = timeline->launches.count;
    *first = PARTITION_POINT(at, 0, count, precedes(all[at].call, range));
    *end = PARTITION_POINT(at, *first, count,
                           all[at].call->lane == range->lane && all[at].call->start <= range->end);
}
