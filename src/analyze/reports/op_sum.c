#include "analyze/reports/launches.h"

#include <inttypes.h>

enum {
    OPERATIONS
};

struct use {
    int64_t time;
    int64_t operations;
};

// Work counts for the innermost operator around its launch alone, so the rows add up.
static struct error *group_operators(const struct timeline *timeline, bool by_rank,
                                     struct counted_groups *out, int64_t *unowned)
{
    const item_list *operators = &timeline->operators;
    CLEANUP(free_pointer) struct nest *nests = NULL;
    TRY(nest_items(operators, &nests));
    CLEANUP(free_pointer) struct use *uses = calloc(operators->count + 1, sizeof *uses);
    if (!uses)
        return &error_no_memory;
    for (size_t i = 0; i < timeline->work.count; i++) {
        const struct item *call = timeline->call_of[i];
        size_t owner = call ? innermost_around(operators, nests, call->lane, call->start, call->end)
                            : NO_PARENT;
        struct use *use = &uses[owner == NO_PARENT ? operators->count : owner];
        use->time += item_duration(&timeline->work.items[i]);
        use->operations++;
    }
    *unowned += uses[operators->count].time;
    for (size_t i = 0; i < operators->count; i++) {
        if (uses[i].operations == 0)
            continue;
        int64_t *sums;
        TRY(counted_groups_add(
            out, (int64_t[]){operators->items[i].label, 0, by_rank ? timeline->process : 0},
            uses[i].time, &sums));
        sums[OPERATIONS] += uses[i].operations;
    }
    return NULL;
}

static struct error *build(const struct request *request, const struct trace *trace,
                           struct table *table)
{
    CLEANUP(timelines_deinit) timeline_list timelines = {0};
    if (trace->batches[EVENT_OPERATOR].count > 0)
        TRY(timelines_build(trace, LAUNCH_KINDS | KIND(OPERATOR), NAMING_MANGLED, &timelines));
    CLEANUP(counted_groups_deinit) struct counted_groups operators = {.groups.keys.width = 3};
    int64_t unowned = 0;
    for (size_t i = 0; i < timelines.count; i++)
        TRY(group_operators(&timelines.items[i], request->by_rank, &operators, &unowned));
    TRY(counted_groups_rank(&operators, trace, request->by_rank));
    CLEANUP(free_pointer) double *totals = NULL;
    TRY(groups_total_by_process(&operators.groups, trace, &totals));

    add_share_columns(table, request->by_rank);
    table_add_column(table, "GPU Ops", UNIT_NONE);
    table_add_column(table, "Operator", UNIT_TEXT);
    for (size_t i = 0; i < operators.groups.list.count; i++) {
        struct ranked_group row = counted_group_at(&operators, i);
        add_share_cells(table, request->by_rank, trace, row, totals);
        TABLE_ADD(table, integer_cell(row.counters[OPERATIONS]),
                  name_cell(trace, row.key[KEY_LABEL]));
    }
    explain_no_launches(request, trace, "no GPU work was launched inside an operator", table);
    if (unowned > 0)
        table_note(table,
                   table_format(table,
                                "%" PRId64 " ns of GPU time is not in this table: it was launched "
                                "outside any operator, or its launch is not in the trace",
                                unowned));
    return NULL;
}

const struct report op_sum_report = {"op_sum",
                                     NULL,
                                     "GPU time by PyTorch operator",
                                     KIND(OPERATOR),
                                     .needs_events = true,
                                     .select = select_launches,
                                     .build = build};
