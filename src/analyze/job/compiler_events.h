// A job's graph breaks or recompilations, the costliest first. Ranks and captures repeat the same
// ones, so each line and reason is listed once, from where it cost most.
#pragma once
#include "analyze/facts/facts.h"

struct compiler_event {
    const struct incident *incident;
    size_t place; // Of its process, in the facts.
};
typedef ARRAY(struct compiler_event) compiler_event_list;

// Appends to `out`. `job` was gathered with FACTS_GRAPH.
MUST_CHECK struct error *list_compiler_events(const job_facts *job, enum incident_kind kind,
                                              compiler_event_list *out);
