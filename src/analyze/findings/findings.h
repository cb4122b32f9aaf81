// What a job should fix, ranked by the time that it costs.
#pragma once
#include "analyze/facts/facts.h"
#include "analyze/findings/rules.h"

// One cause, as it shows on the GPU that it cost the most.
struct finding {
    struct waste worst;
    int64_t process;
    size_t gpus; // On how many it is significant.
};

typedef ARRAY(struct finding) finding_list;

// `job` was gathered with ALL_FACTS. Free `out` with free_pointer().
MUST_CHECK struct error *list_findings(const struct trace *trace, const job_facts *job,
                                       finding_list *out);
// The whole of the evidence: the worst GPU's, then where it was and how widespread it is.
void append_evidence(struct text *out, const struct trace *trace, const struct finding *finding);
