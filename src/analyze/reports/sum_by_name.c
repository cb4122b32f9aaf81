#include "analyze/reports/sum_by_name.h"

#include "analyze/columns.h"
#include "analyze/groups.h"

#include <inttypes.h>

static struct grouping grouping_of(const struct request *request)
{
    const struct sum_by_name *settings = request->report->settings;
    return (struct grouping){
        .kinds = request->report->kinds,
        .measure = settings->of_bytes ? FIELD_BYTES : FIELD_DURATION,
        .naming = request->naming,
        .by_process = request->by_rank,
        .by_shape = settings->shows_shape,
    };
}

static const struct grouping whole_graphs = {KIND(GRAPH), FIELD_DURATION};

void select_sum_by_name(const struct request *request, struct selection *selection)
{
    struct grouping grouping = grouping_of(request);
    grouping_select(&grouping, selection);
    if (grouping.kinds & KIND(KERNEL))
        grouping_select(&whole_graphs, selection);
}

static struct error *note_whole_graphs(const struct trace *trace, struct table *table)
{
    CLEANUP(groups_deinit) struct groups graphs = {0};
    TRY(group_events(trace, &whole_graphs, &graphs));
    if (graphs.list.count > 0) {
        const struct statistics *all = &graphs.list.items[0].statistics;
        table_note(table, table_format(table,
                                       "%" PRId64 " ns of GPU time in %" PRId64
                                       " whole CUDA graphs is not in this table; "
                                       "record with --cuda-graph-trace=node to see their kernels",
                                       all->total, all->count));
    }
    return NULL;
}

static void add_columns(const struct request *request, bool is_approximate, struct table *table)
{
    const struct sum_by_name *settings = request->report->settings;
    enum unit unit = settings->of_bytes ? UNIT_BYTES : UNIT_NANOSECONDS;
    if (request->by_rank)
        add_process_columns(table);
    if (!settings->of_bytes)
        table_add_column(table, "Time (%)", UNIT_NONE);
    table_add_column(table, settings->of_bytes ? "Total" : "Total Time", unit);
    table_add_column(table, settings->count_title, UNIT_NONE);
    add_statistics_columns(table, "", unit);
    if (is_approximate) {
        table_add_column(table, "Med Error", unit);
        table_note(table, "medians merged from summaries are approximate: each is within its Med "
                          "Error; all else is exact");
    }
    if (settings->shows_style || settings->shows_category)
        table_add_column(table, settings->shows_style ? "Style" : "Category", UNIT_TEXT);
    if (settings->shows_shape) {
        table_add_column(table, "GridXYZ", UNIT_TEXT);
        table_add_column(table, "BlockXYZ", UNIT_TEXT);
    }
    table_add_column(table, settings->name_title, UNIT_TEXT);
}

static void add_key_cells(const struct sum_by_name *settings, const struct trace *trace,
                          const int64_t *key, struct table *table)
{
    if (settings->shows_style)
        table_add(table, style_cell((enum event_kind)key[KEY_KIND]));
    if (settings->shows_category)
        table_add(table, text_cell(key[KEY_KIND] == EVENT_KERNEL ? STR("CUDA_KERNEL")
                                                                 : STR("MEMORY_OPER")));
    for (const int64_t *xyz = key + KEY_SHAPE; settings->shows_shape && xyz < key + KEY_WIDTH;
         xyz += 3)
        table_add(table,
                  text_cell(str_from(table_format(table, "%4" PRId64 " %4" PRId64 " %4" PRId64,
                                                  xyz[0], xyz[1], xyz[2]))));
    table_add(table, name_cell(trace, key[KEY_LABEL]));
}

struct error *build_sum_by_name(const struct request *request, const struct trace *trace,
                                struct table *table)
{
    const struct sum_by_name *settings = request->report->settings;
    struct grouping grouping = grouping_of(request);
    CLEANUP(groups_deinit) struct groups groups = {0};
    TRY(group_events(trace, &grouping, &groups));
    CLEANUP(free_pointer) size_t *ranking = NULL;
    TRY(groups_rank(&groups, trace, request->by_rank, &ranking));
    CLEANUP(free_pointer) double *totals = NULL;
    TRY(groups_total_by_process(&groups, trace, &totals));
    bool is_approximate = false;
    for (size_t i = 0; i < groups.list.count; i++)
        is_approximate |= groups.list.items[i].statistics.median_error > 0;

    add_columns(request, is_approximate, table);
    for (size_t i = 0; i < groups.list.count; i++) {
        const struct statistics *statistics = &groups.list.items[ranking[i]].statistics;
        const int64_t *key = key_set_key(&groups.keys, ranking[i]);
        if (request->by_rank)
            add_process_cells(table, trace, key[KEY_PROCESS]);
        if (!settings->of_bytes)
            table_add(table, percent_cell((double)statistics->total, totals[key[KEY_PROCESS]]));
        TABLE_ADD(table, integer_cell(statistics->total), integer_cell(statistics->count));
        add_statistics_cells(table, statistics);
        if (is_approximate)
            table_add(table, real_cell(statistics->median_error));
        add_key_cells(settings, trace, key, table);
    }
    return grouping.kinds & KIND(KERNEL) ? note_whole_graphs(trace, table) : NULL;
}
