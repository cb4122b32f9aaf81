// Runs of columns that many reports share. Each pair of functions adds titles, and cells.
#pragma once
#include "analyze/table.h"
#include "statistics/distribution.h"
#include "trace/trace.h"

// Avg, Med, Min, Max and StdDev, each after `prefix`.
void add_statistics_columns(struct table *table, const char *prefix, enum unit unit);
void add_statistics_cells(struct table *table, const struct statistics *statistics);

// Rank and PID.
void add_process_columns(struct table *table);
void add_process_cells(struct table *table, const struct trace *trace, int64_t process);

struct cell percent_cell(double part, double whole);
struct cell name_cell(const struct trace *trace, int64_t name);
struct cell style_cell(enum event_kind kind); // PushPop or StartEnd.

// The same cells, for a row that is made on demand. Both return the next cell.
struct cell *set_statistics_cells(struct cell *cells, const struct statistics *statistics);
struct cell *set_process_cells(struct cell *cells, const struct trace *trace, int64_t process);
