// What the three rules about GPU memory share. Their incidents come with their words.
#pragma once
#include "analyze/memory/explanation.h"
#include "analyze/rules/rule.h"

// Adds one finding: of the first process that failed, or of the one with the most bytes at stake.
MUST_CHECK struct error *find_memory_fault(const struct job_graph *job, const struct rule *rule,
                                           enum incident_kind kind, finding_list *out);
finding_words describe_memory_fault;
enum urgency urgency_of_memory_fault(const struct finding *finding);
