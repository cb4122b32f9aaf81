// What the reports that relate GPU work to its launches share.
#pragma once
#include "analyze/columns.h"
#include "analyze/report.h"
#include "model/launches.h"
#include "model/nesting.h"
#include "statistics/groups.h"

// Selects the report's own kinds, GPU work and calls.
void select_launches(const struct request *request, struct selection *selection);
// Notes why the table is empty, if it is and the trace has the report's own kinds.
void explain_no_launches(const struct request *request, const struct trace *trace, const char *why,
                         struct table *table);

// The context of a report that visits each capture's model.
struct model_report {
    const struct request *request;
    struct counted_groups *groups;
    int64_t ranges_seen;
    int64_t left_out; // Time that the report has no row for.
};

// Sums kept beside groups: COUNTERS_IN_GROUP for each, by the group's number.
enum {
    COUNTERS_IN_GROUP = 4
};

struct counted_groups {
    struct groups groups;
    ARRAY(int64_t) counters;
    size_t *ranking; // Set by counted_groups_rank().
};

void counted_groups_deinit(struct counted_groups *counted);
// Adds a value, and gives the group's counters, which hold until the next call.
MUST_CHECK struct error *counted_groups_add(struct counted_groups *counted, const int64_t *key,
                                            int64_t value, int64_t **counters);
MUST_CHECK struct error *counted_groups_rank(struct counted_groups *counted,
                                             const struct trace *trace, bool by_process);

struct ranked_group {
    const int64_t *key;
    struct statistics statistics;
    const int64_t *counters;
};

struct ranked_group counted_group_at(const struct counted_groups *counted, size_t place);
// The process if `by_rank`, then share, total, instances and statistics.
void add_share_columns(struct table *table, bool by_rank);
// `totals` comes from groups_total_by_process().
void add_share_cells(struct table *table, bool by_rank, const struct trace *trace,
                     struct ranked_group row, const double *totals);
