// Inductor fuses many of the user's lines into one kernel, which a generated file then calls.
// --pytorch marks each such call with its sources. What part of the kernel's time each one took
// cannot be known, so they share it evenly. Private to this folder.
#pragma once
#include "analyze/facts/facts.h"

struct fused_sources {
    const struct trace *trace;
    struct map list_of_call; // By a generated file and line.
    ARRAY(struct source_list) lists;
};

MUST_CHECK struct error *fused_sources_init(struct fused_sources *sources,
                                            const struct model *model);
void fused_sources_deinit(struct fused_sources *sources); // Accepts a zeroed one.
// The part of a stack that ends in a call with sources, or 0.
stack_id find_fused_call(const struct fused_sources *sources, int64_t stack);
// Puts a row for each source in place of each usage from `first` on that has sources.
MUST_CHECK struct error *share_among_sources(const struct fused_sources *sources, size_t first,
                                             struct facts *facts);
