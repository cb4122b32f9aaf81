// The option :nvtx-name, which puts the innermost range around a kernel's launch before its name.
#pragma once
#include "analyze/report.h"
#include "statistics/groups.h"

// The kinds that a model needs besides, for this request.
kind_set kinds_for_range_names(const struct request *request);
// "range/kernel", or the work's own label.
MUST_CHECK struct error *name_with_range(const struct model *model, const struct item *work,
                                         name_id *out);
// As group_events() does, with such names.
MUST_CHECK struct error *group_with_ranges(const struct trace *trace,
                                           const struct grouping *grouping, struct groups *out);
