#include "analyze/nesting.h"
#include "analyze/reports/event_rows.h"

struct row {
    const struct item *range;
    const struct nest *nest;
    size_t first; // The place in `rows` of its process's first range.
    int64_t id;
};

struct range_rows {
    const struct trace *trace;
    timeline_list timelines;
    ARRAY(struct nest *) nests;
    ARRAY(struct row) rows; // Process after process, as in `timelines`.
    ARRAY(struct row *) by_start;
    struct text stack;
    struct text tree;
};

static void range_rows_deinit(void *context)
{
    struct range_rows *all = context;
    timelines_deinit(&all->timelines);
    for (size_t i = 0; i < all->nests.count; i++)
        free(all->nests.items[i]);
    free((void *)all->nests.items);
    free(all->rows.items);
    free((void *)all->by_start.items);
    text_deinit(&all->stack);
    text_deinit(&all->tree);
}

static const struct row *parent_of(const struct range_rows *all, const struct row *row)
{
    return row->nest->parent == NO_PARENT ? NULL : &all->rows.items[row->first + row->nest->parent];
}

// Writes ":1:2" by writing it backwards from the innermost range, and turning it round.
static void write_stack(struct range_rows *all, const struct row *row)
{
    text_clear(&all->stack);
    for (; row; row = parent_of(all, row)) {
        for (int64_t id = row->id; id > 0; id /= 10)
            text_append_char(&all->stack, (char)('0' + id % 10));
        text_append_char(&all->stack, ':');
    }
    char *bytes = all->stack.bytes;
    for (size_t i = 0, length = all->stack.length; i < length / 2; i++) {
        char first = bytes[i];
        bytes[i] = bytes[length - 1 - i];
        bytes[length - 1 - i] = first;
    }
}

static void fill(void *context, size_t place, struct cell *cells)
{
    struct range_rows *all = context;
    const struct row *row = all->by_start.items[place], *parent = parent_of(all, row);
    const struct item *range = row->range;
    write_stack(all, row);
    text_clear(&all->tree);
    for (int64_t level = 0; level < row->nest->level; level++)
        text_append(&all->tree, STR("--"));
    text_append(&all->tree, names_text(all->trace->names, range->label));
    SET_CELLS(cells, integer_cell(range->start), integer_cell(range->end),
              integer_cell(item_duration(range)), integer_cell(row->nest->child_time),
              integer_cell(item_duration(range) - row->nest->child_time),
              name_cell(all->trace, range->label),
              integer_cell(trace_process(all->trace, item_value(range, FIELD_PROCESS))->pid),
              integer_cell(range->lane), integer_cell(row->nest->level),
              integer_cell(row->nest->children), integer_cell(row->id),
              parent ? integer_cell(parent->id) : EMPTY_CELL, text_cell(text_str(&all->stack)),
              text_cell(text_str(&all->tree)));
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
    return a->range->start != b->range->start ? COMPARE(a->range->start, b->range->start)
                                              : COMPARE(a, b);
}

static struct error *list_rows(struct range_rows *all)
{
    TRY(timelines_build(all->trace, KIND(NVTX_PUSHPOP), NAMING_FULL, &all->timelines));
    for (size_t i = 0; i < all->timelines.count; i++) {
        const item_list *ranges = &all->timelines.items[i].ranges;
        TRY(ARRAY_PUSH(&all->nests, NULL));
        TRY(nest_items(ranges, &all->nests.items[i]));
        for (size_t j = 0, first = all->rows.count; j < ranges->count; j++)
            TRY(ARRAY_PUSH(&all->rows,
                           (struct row){&ranges->items[j], &all->nests.items[i][j], first}));
    }
    for (size_t i = 0; i < all->rows.count; i++)
        TRY(ARRAY_PUSH(&all->by_start, &all->rows.items[i]));
    SORT(&all->by_start, compare_rows);
    for (size_t i = 0; i < all->by_start.count; i++)
        all->by_start.items[i]->id = (int64_t)i + 1;
    return NULL;
}

static struct error *build(const struct request *request, const struct trace *trace,
                           struct table *table)
{
    (void)request;
    static const struct column columns[] = {{"Start", UNIT_NANOSECONDS},
                                            {"End", UNIT_NANOSECONDS},
                                            {"Duration", UNIT_NANOSECONDS},
                                            {"DurChild", UNIT_NANOSECONDS},
                                            {"DurNonChild", UNIT_NANOSECONDS},
                                            {"Name", UNIT_TEXT},
                                            {"PID"},
                                            {"TID"},
                                            {"Lvl"},
                                            {"NumChild"},
                                            {"RangeId"},
                                            {"ParentId"},
                                            {"RangeStack", UNIT_TEXT},
                                            {"NameTree", UNIT_TEXT}};
    table_add_columns(table, columns, COUNT_OF(columns));
    struct range_rows *all = arena_allocate(&table->arena, sizeof *all);
    if (!all)
        return &error_no_memory;
    all->trace = trace;
    table->source = (struct row_source){fill, range_rows_deinit, all};
    TRY(list_rows(all));
    table->source.count = all->rows.count;
    return NULL;
}

const struct report nvtx_pushpop_trace_report = {
    "nvtx_pushpop_trace", "nvtxpptrace",        "Every push/pop range, with its nesting",
    KIND(NVTX_PUSHPOP),   .needs_events = true, .select = select_whole_events,
    .build = build};
