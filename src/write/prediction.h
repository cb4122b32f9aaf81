// What a replay predicts, for people and for programs.
#pragma once
#include "analyze/findings/whatif.h"

struct whatif_result {
    const struct job_diagnosis *diagnosis;
    struct prediction prediction;
    const struct scaling *scalings;
    size_t scaling_count;
    const char *const *fixes;
    size_t fix_count;
};

// The names that a scaling chose, with how often, the most frequent first. Free it with
// free_pointer().
typedef ARRAY(struct named_sum) match_list;
MUST_CHECK struct error *list_matches(const struct job_graph *job, size_t scaling, match_list *out);

MUST_CHECK struct error *write_prediction_text(const struct whatif_result *result,
                                               struct text *out);
MUST_CHECK struct error *write_prediction_json(const struct whatif_result *result,
                                               struct text *out);
