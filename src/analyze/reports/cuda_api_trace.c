#include "analyze/reports/event_rows.h"

static void fill(void *context, size_t row, struct cell *cells)
{
    const struct event_rows *rows = context;
    const struct item *call = &rows->items.items[row];
    int64_t process = item_value(call, FIELD_PROCESS);
    SET_CELLS(cells, integer_cell(call->start), integer_cell(item_duration(call)),
              name_cell(rows->trace, call->label), integer_cell(item_value(call, FIELD_RESULT)),
              integer_cell(item_value(call, FIELD_CORRELATION)),
              integer_cell(trace_process(rows->trace, process)->pid), integer_cell(call->lane),
              EMPTY_CELL, text_cell(trace_thread_name(rows->trace, process, call->lane)));
}

static struct error *build(const struct request *request, const struct trace *trace,
                           struct table *table)
{
    static const struct column columns[] = {{"Start", UNIT_NANOSECONDS},
                                            {"Duration", UNIT_NANOSECONDS},
                                            {"Name", UNIT_TEXT},
                                            {"Result"},
                                            {"CorrID"},
                                            {"Pid"},
                                            {"Tid"},
                                            {"T-Pri"},
                                            {"Thread Name", UNIT_TEXT}};
    table_add_columns(table, columns, COUNT_OF(columns));
    return attach_event_rows(request, trace, fill, table);
}

const struct report cuda_api_trace_report = {"cuda_api_trace",     "cudaapitrace",
                                             "Every CUDA call",    KIND(CUDA_CALL),
                                             .needs_events = true, .select = select_whole_events,
                                             .build = build};
