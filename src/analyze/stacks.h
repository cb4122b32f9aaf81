// CPU samples as a tree of calls.
#pragma once
#include "trace/key_set.h"
#include "trace/trace.h"

#define NO_CALLER SIZE_MAX

struct call_node {
    size_t caller;    // It always comes before its callees.
    name_id function; // Demangled.
    name_id module;   // Known only where it was innermost.
    int64_t process;  // 0 unless the tree is by process.
    int64_t samples;  // These two leave out its callees.
    int64_t self_ns;
    int64_t total_ns;
};

typedef ARRAY(struct call_node) call_tree;

void call_tree_select(struct selection *selection);
// Free `out` with free_pointer().
MUST_CHECK struct error *call_tree_build(const struct trace *trace, bool by_process,
                                         call_tree *out);
