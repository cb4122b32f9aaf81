#include "analyze/reports/launches.h"

enum {
    RANGE_TIME,
    OPERATIONS,
    LEVELS,
    CHILDREN
};

static struct error *project_ranges(const struct timeline *timeline, bool by_rank,
                                    struct counted_groups *out)
{
    CLEANUP(free_pointer) struct nest *nests = NULL;
    TRY(nest_items(&timeline->ranges, &nests));
    for (size_t i = 0; i < timeline->ranges.count; i++) {
        const struct item *range = &timeline->ranges.items[i];
        int64_t start = INT64_MAX, end = INT64_MIN, operations = 0, *sums;
        for (const struct launch *launch = NULL; (launch = next_launch_in(timeline, range, launch));
             operations++) {
            start = least(start, launch->work->start);
            end = most(end, launch->work->end);
        }
        if (operations == 0)
            continue;
        TRY(counted_groups_add(
            out, (int64_t[]){range->label, range->batch->kind, by_rank ? timeline->process : 0},
            end - start, &sums));
        sums[RANGE_TIME] += item_duration(range);
        sums[OPERATIONS] += operations;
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
