// The tree of calls, for the flame graph.
#include "analyze/stacks.h"
#include "write/page/page.h"

#include <stdlib.h>

enum {
    MAX_FRAMES = 2500,
    MAX_FRAME_BYTES = 160
};

static size_t count_wider(const call_tree *tree, int64_t narrowest)
{
    size_t count = 0;
    for (size_t i = 0; i < tree->count; i++)
        count += tree->items[i].total_ns >= narrowest;
    return count;
}

// Each frame is its caller's place in the list, its name and its time. The narrowest are left out.
struct error *put_flame(struct json *json, const struct trace *trace)
{
    CLEANUP(free_pointer) call_tree tree = {0};
    TRY(call_tree_build(trace, false, &tree));
    CLEANUP(free_pointer) int64_t *places = calloc(tree.count + 1, sizeof *places);
    if (!places)
        return &error_no_memory;
    int64_t narrowest = 1;
    while (count_wider(&tree, narrowest) > MAX_FRAMES)
        narrowest *= 2;
    json_open(json, "flame", '[');
    for (size_t i = 0, count = 0; i < tree.count; i++) {
        const struct call_node *node = &tree.items[i];
        if (node->total_ns < narrowest)
            continue;
        places[i] = (int64_t)count++;
        json_open(json, NULL, '[');
        json_integer(json, NULL, node->caller == NO_CALLER ? -1 : places[node->caller]);
        put_cut_text(json, NULL, names_text(trace->names, node->function), MAX_FRAME_BYTES);
        json_integer(json, NULL, node->total_ns);
        json_close(json, ']');
    }
    json_close(json, ']');
    return NULL;
}
