// Findings that are no share of a GPU's time: a hang, a missed collective, throttling.
#pragma once
#include "analyze/facts/facts.h"
#include "analyze/findings/findings.h"

void incidents_select(struct selection *selection);
// These add to the wastes of `job`, which is in the order of `timelines`.
MUST_CHECK struct error *find_hangs(const timeline_list *timelines, job_facts *job);
MUST_CHECK struct error *find_counted_incidents(const struct trace *trace, job_facts *job);
// Compares the ranks' RULE_MISSING_COLLECTIVE wastes, each of which holds its count as its cost.
MUST_CHECK struct error *find_missing_collectives(const struct trace *trace, const job_facts *job,
                                                  finding_list *out);

MUST_CHECK struct error *intern_text(const struct trace *trace, const struct text *text,
                                     int64_t *name);
