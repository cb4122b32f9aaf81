#include "analyze/reports/sum_by_name.h"

#include "analyze/columns.h"
#include "analyze/groups.h"

#include <inttypes.h>
#include <stdlib.h>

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

struct rows {
    const struct request *request;
    const struct trace *trace;
    const struct groups *groups;
    const size_t *ranking;
    bool is_approximate;
};

static const int64_t *key_at(const struct rows *rows, size_t place)
{
    return key_set_key(&rows->groups->keys, rows->ranking[place]);
}

static const struct statistics *statistics_at(const struct rows *rows, size_t place)
{
    return &rows->groups->list.items[rows->ranking[place]].statistics;
}

static int compare_places(const void *left, const void *right, void *context)
{
    const struct rows *rows = context;
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    int order =
        compare_processes(rows->trace, key_at(rows, a)[KEY_PROCESS], key_at(rows, b)[KEY_PROCESS]);
    return order ? order : COMPARE(a, b);
}

// `places` are those of one process, or of all merged.
static void add_rows(const struct rows *rows, const size_t *places, size_t count,
                     struct table *table)
{
    const struct sum_by_name *settings = rows->request->report->settings;
    double whole = 0;
    for (size_t i = 0; i < count; i++)
        whole += (double)statistics_at(rows, places[i])->total;
    for (size_t i = 0; i < count; i++) {
        const struct statistics *statistics = statistics_at(rows, places[i]);
        const int64_t *key = key_at(rows, places[i]);
        if (rows->request->by_rank)
            add_process_cells(table, rows->trace, key[KEY_PROCESS]);
        if (!settings->of_bytes)
            table_add(table, percent_cell((double)statistics->total, whole));
        TABLE_ADD(table, integer_cell(statistics->total), integer_cell(statistics->count));
        add_statistics_cells(table, statistics);
        if (rows->is_approximate)
            table_add(table, real_cell(statistics->median_error));
        add_key_cells(settings, rows->trace, key, table);
    }
}

struct error *build_sum_by_name(const struct request *request, const struct trace *trace,
                                struct table *table)
{
    struct grouping grouping = grouping_of(request);
    CLEANUP(groups_deinit) struct groups groups = {0};
    TRY(group_events(trace, &grouping, &groups));
    size_t count = groups.list.count;
    CLEANUP(free_pointer) size_t *ranking = NULL;
    TRY(groups_rank(&groups, trace->names, &ranking));
    CLEANUP(free_pointer) size_t *places = calloc(count + 1, sizeof *places);
    if (!places)
        return &error_no_memory;
    struct rows rows = {request, trace, &groups, ranking};
    for (size_t i = 0; i < count; i++) {
        places[i] = i;
        rows.is_approximate |= statistics_at(&rows, i)->median_error > 0;
    }
    if (request->by_rank)
        qsort_r(places, count, sizeof *places, compare_places, &rows);

    add_columns(request, rows.is_approximate, table);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count &&
               key_at(&rows, places[end])[KEY_PROCESS] == key_at(&rows, places[first])[KEY_PROCESS])
            end++;
        add_rows(&rows, places + first, end - first, table);
    }
    return grouping.kinds & KIND(KERNEL) ? note_whole_graphs(trace, table) : NULL;
}
