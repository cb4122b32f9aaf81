// What the reports with a row for each event share. They make their rows on demand.
#pragma once
#include "analyze/columns.h"
#include "analyze/report.h"
#include "analyze/timeline.h"

struct event_rows {
    const struct trace *trace;
    item_list items; // By start.
    struct text scratch;
};

// Selects every column of the report's kinds.
void select_whole_events(const struct request *request, struct selection *selection);
// `fill` gets a struct event_rows as its context.
MUST_CHECK struct error *
attach_event_rows(const struct request *request, const struct trace *trace,
                  void (*fill)(void *context, size_t row, struct cell *cells), struct table *table);

#define SET_CELLS(cells, ...) \
    memcpy(cells, (struct cell[]){__VA_ARGS__}, sizeof((struct cell[]){__VA_ARGS__}))
