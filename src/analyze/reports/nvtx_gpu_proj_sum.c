#include "analyze/reports/launches.h"

enum {
    RANGE_TIME,
    OPERATIONS,
    LEVELS,
    CHILDREN
};

// Launches are also kept in blocks, so that many long ranges do not each walk all of them.
enum {
    LAUNCHES_IN_BLOCK = 256
};

struct projection {
    int64_t start;
    int64_t end;
    int64_t last_call_end;
    int64_t operations;
};

#define NO_PROJECTION ((struct projection){INT64_MAX, INT64_MIN, INT64_MIN})

typedef ARRAY(struct projection) projection_list;

static struct projection of_launch(const struct launch *launch)
{
    return (struct projection){launch->work->start, launch->work->end, launch->call->end, 1};
}

static struct projection joined(struct projection a, struct projection b)
{
    return (struct projection){least(a.start, b.start), most(a.end, b.end),
                               most(a.last_call_end, b.last_call_end), a.operations + b.operations};
}

static struct error *make_blocks(const struct timeline *timeline, projection_list *blocks)
{
    for (size_t i = 0; i < timeline->launches.count; i++) {
        if (i % LAUNCHES_IN_BLOCK == 0)
            TRY(ARRAY_PUSH(blocks, NO_PROJECTION));
        struct projection *last = &blocks->items[blocks->count - 1];
        *last = joined(*last, of_launch(&timeline->launches.items[i]));
    }
    return NULL;
}

static struct projection project(const struct timeline *timeline, const projection_list *blocks,
                                 const struct item *range)
{
    struct projection all = NO_PROJECTION;
    size_t at, end;
    for (launches_begun_in(timeline, range, &at, &end); at < end;) {
        struct projection part = blocks->items[at / LAUNCHES_IN_BLOCK];
        if (at % LAUNCHES_IN_BLOCK || at + (size_t)part.operations > end ||
            part.last_call_end > range->end)
            part = of_launch(&timeline->launches.items[at]);
        all = part.last_call_end <= range->end ? joined(all, part) : all;
        at += (size_t)part.operations;
    }
    return all;
}

static struct error *project_ranges(const struct timeline *timeline, bool by_rank,
                                    struct counted_groups *out)
{
    CLEANUP(free_pointer) struct nest *nests = NULL;
    TRY(nest_items(&timeline->ranges, &nests));
    CLEANUP(free_pointer) projection_list blocks = {0};
    TRY(make_blocks(timeline, &blocks));
    for (size_t i = 0; i < timeline->ranges.count; i++) {
        const struct item *range = &timeline->ranges.items[i];
        struct projection on_gpu = project(timeline, &blocks, range);
        int64_t *sums;
        if (on_gpu.operations == 0)
            continue;
        TRY(counted_groups_add(
            out, (int64_t[]){range->label, range->batch->kind, by_rank ? timeline->process : 0},
            on_gpu.end - on_gpu.start, &sums));
        sums[RANGE_TIME] += item_duration(range);
        sums[OPERATIONS] += on_gpu.operations;
        sums[LEVELS] += nests[i].level;
        sums[CHILDREN] += nests[i].children;
    }
    return NULL;
}

static struct error *build(const struct request *request, const struct trace *trace,
                           struct table *table)
{
    CLEANUP(timelines_deinit) timeline_list timelines = {0};
    TRY(timelines_build(trace, LAUNCH_KINDS | RANGE_KINDS, NAMING_MANGLED, &timelines));
    CLEANUP(counted_groups_deinit) struct counted_groups ranges = {.groups.keys.width = 3};
    for (size_t i = 0; i < timelines.count; i++)
        TRY(project_ranges(&timelines.items[i], request->by_rank, &ranges));
    TRY(counted_groups_rank(&ranges, trace, request->by_rank));

    static const struct column first[] = {{"Range", UNIT_TEXT},
                                          {"Style", UNIT_TEXT},
                                          {"Total Proj Time", UNIT_NANOSECONDS},
                                          {"Total Range Time", UNIT_NANOSECONDS},
                                          {"Range Instances"}};
    static const struct column last[] = {
        {"Total GPU Ops"}, {"Avg GPU Ops"}, {"Avg Range Lvl"}, {"Avg Num Child"}};
    if (request->by_rank)
        add_process_columns(table);
    table_add_columns(table, first, COUNT_OF(first));
    add_statistics_columns(table, "Proj ", UNIT_NANOSECONDS);
    table_add_columns(table, last, COUNT_OF(last));
    for (size_t i = 0; i < ranges.groups.list.count; i++) {
        struct ranked_group row = counted_group_at(&ranges, i);
        if (request->by_rank)
            add_process_cells(table, trace, row.key[KEY_PROCESS]);
        TABLE_ADD(table, name_cell(trace, row.key[KEY_LABEL]),
                  style_cell((enum event_kind)row.key[KEY_KIND]),
                  integer_cell(row.statistics->total), integer_cell(row.counters[RANGE_TIME]),
                  integer_cell(row.statistics->count));
        add_statistics_cells(table, row.statistics);
        table_add(table, integer_cell(row.counters[OPERATIONS]));
        for (size_t sum = OPERATIONS; sum <= CHILDREN; sum++)
            table_add(table, real_cell((double)row.counters[sum] / (double)row.statistics->count));
    }
    explain_no_launches(request, trace, "no GPU work was launched inside a range", table);
    return NULL;
}

const struct report nvtx_gpu_proj_sum_report = {
    "nvtx_gpu_proj_sum",
    NULL,
    "GPU time spanned by the work that each range launched",
    RANGE_KINDS,
    .needs_events = true,
    .select = select_launches,
    .build = build};
