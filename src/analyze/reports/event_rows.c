#include "analyze/reports/event_rows.h"

void select_whole_events(const struct request *request, struct selection *selection)
{
    selection_add(selection, request->report->kinds, ALL_FIELDS);
}

static void event_rows_deinit(void *context)
{
    struct event_rows *rows = context;
    free(rows->items.items);
    text_deinit(&rows->scratch);
}

struct error *attach_event_rows(const struct request *request, const struct trace *trace,
                                void (*fill)(void *context, size_t row, struct cell *cells),
                                struct table *table)
{
    struct event_rows *rows = arena_allocate(&table->arena, sizeof *rows);
    if (!rows)
        return &error_no_memory;
    rows->trace = trace;
    table->source = (struct row_source){fill, event_rows_deinit, rows};
    TRY(list_by_start(trace, request->report->kinds, request->naming, &rows->items));
    table->source.count = rows->items.count;
    return NULL;
}
