// Attention over a paged KV cache. Its shapes show only the new tokens, so its cost also needs the
// lengths that the server's step names.
#pragma once
#include "analyze/roofline/costs.h"
#include "trace/names.h"
#include "trace/summary_rows.h"

bool is_paged_attention(const struct names *names, const struct usage *usage);

// As in struct step, for one call.
struct lengths {
    double context;
    double pairs;
};
// The cache is taken to have the keys' type, and to be read whole. Zeroed if that is not known.
struct cost cost_of_paged_attention(const struct names *names, const struct usage *usage,
                                    struct lengths lengths);
