// A capture's collectives, with their groups and sizes: from the kernel's own columns, from the
// operator that launched it, or from NCCL's range around its launch. Gloo's run on the host.
#pragma once
#include "model/model.h"
#include "trace/summary_rows.h"

#define COLLECTIVE_SOURCE_KINDS (LAUNCH_KINDS | RANGE_KINDS | KIND(OPERATOR))

typedef ARRAY(struct collective) collective_list;
typedef ARRAY(const struct item *) item_references;

void collectives_select(struct selection *selection);
// Lists them by start. `items`, which may be NULL, gets each one's kernel or range.
MUST_CHECK struct error *list_collectives(const struct model *model, collective_list *out,
                                          item_references *items);
bool is_point_to_point(struct str operation);
// How many times each byte crosses a rank's link, which makes a bandwidth comparable with the
// link's own speed.
double bus_factor(struct str operation, int64_t ranks);
