#include "analyze/reports/launches.h"

enum {
    KEY_THREAD = KEY_PROCESS + 1,
    KEY_KERNEL,
    WIDTH
};

enum {
    RANGE_INSTANCES,
    LATEST_RANGE
};

// Exact medians need a value for each kernel in each range around it.
static struct error *check_overlap(const struct timeline *timeline)
{
    enum {
        MAX_MEAN_DEPTH = 1000
    };
    size_t pairs = 0;
    for (size_t i = 0, first, end; i < timeline->ranges.count; i++) {
        launches_begun_in(timeline, &timeline->ranges.items[i], &first, &end);
        pairs += end - first;
    }
    if (pairs > timeline->launches.count * MAX_MEAN_DEPTH)
        return error_new("the average kernel lies in over %d ranges at once; narrow the trace with "
                         "--filter-time",
                         MAX_MEAN_DEPTH);
    return NULL;
}

static struct error *group_kernels(const struct timeline *timeline, struct counted_groups *out)
{
    TRY(check_overlap(timeline));
    for (size_t i = 0; i < timeline->ranges.count; i++) {
        const struct item *range = &timeline->ranges.items[i];
        for (const struct launch *launch = NULL;
             (launch = next_launch_in(timeline, range, launch));) {
            int64_t key[WIDTH] = {range->label, range->batch->kind, timeline->process, range->lane,
                                  launch->work->label},
                    *counters;
            TRY(counted_groups_add(out, key, item_duration(launch->work), &counters));
            counters[RANGE_INSTANCES] += counters[LATEST_RANGE] != (int64_t)i + 1;
            counters[LATEST_RANGE] = (int64_t)i + 1;
        }
    }
    return NULL;
}

static struct error *build(const struct request *request, const struct trace *trace,
                           struct table *table)
{
    CLEANUP(timelines_deinit) timeline_list timelines = {0};
    TRY(timelines_build(trace, KIND(KERNEL) | KIND(CUDA_CALL) | RANGE_KINDS, request->naming,
                        &timelines));
    CLEANUP(counted_groups_deinit) struct counted_groups kernels = {.groups.keys.width = WIDTH};
    for (size_t i = 0; i < timelines.count; i++)
        TRY(group_kernels(&timelines.items[i], &kernels));
    TRY(counted_groups_rank(&kernels, trace, request->by_rank));

    static const struct column first[] = {{"NVTX Range", UNIT_TEXT},
                                          {"Style", UNIT_TEXT},
                                          {"PID"},
                                          {"TID"},
                                          {"NVTX Inst"},
                                          {"Kern Inst"},
                                          {"Total Time", UNIT_NANOSECONDS}};
    table_add_columns(table, first, COUNT_OF(first));
    add_statistics_columns(table, "", UNIT_NANOSECONDS);
    table_add_column(table, "Kernel Name", UNIT_TEXT);
    for (size_t i = 0; i < kernels.groups.list.count; i++) {
        struct ranked_group row = counted_group_at(&kernels, i);
        TABLE_ADD(table, name_cell(trace, row.key[KEY_LABEL]),
                  style_cell((enum event_kind)row.key[KEY_KIND]),
                  integer_cell(trace_process(trace, row.key[KEY_PROCESS])->pid),
                  integer_cell(row.key[KEY_THREAD]), integer_cell(row.counters[RANGE_INSTANCES]),
                  integer_cell(row.statistics->count), integer_cell(row.statistics->total));
        add_statistics_cells(table, row.statistics);
        table_add(table, name_cell(trace, row.key[KEY_KERNEL]));
    }
    explain_no_launches(request, trace, "no kernel was launched inside a range", table);
    return NULL;
}

const struct report nvtx_kern_sum_report = {
    "nvtx_kern_sum", "nvtxkernsum",        "GPU time by range and kernel",
    RANGE_KINDS,     .needs_events = true, .select = select_launches,
    .build = build};
