// Matches the work that each graph launch ran with the launches that were captured.
#include "model/cuda_graphs.h"
#include "model/match_key.h"
#include <ctype.h>

enum {
    MOST_SKIPPED = 64, // Nodes that a replay may lack in a row, or run out of order.
};

// One graph launch's work, and the best capture found for it so far.
struct matcher {
    struct origins *origins;
    struct map key_by_name; // Equal for all spellings of a kernel's name.
    ARRAY(uint64_t) node_keys;
    struct map choice_by_signature; // Launches of one graph are matched once.
    ARRAY(struct replayed_work {
        const struct item *item;
        enum event_kind kind; // As it was captured.
        uint64_t key;
        int64_t order;
    })
    work;
    ARRAY(uint32_t)
    choices; // Runs of: whether it was ambiguous, then a node for each piece of work.
    ARRAY(uint32_t) trial;
};

static void matcher_deinit(struct matcher *matcher)
{
    map_deinit(&matcher->key_by_name);
    free(matcher->node_keys.items);
    map_deinit(&matcher->choice_by_signature);
    free(matcher->work.items);
    free(matcher->choices.items);
    free(matcher->trial.items);
}

static struct error *key_of_name(struct matcher *matcher, int64_t name, uint64_t *out)
{
    const uint64_t *known = map_find(&matcher->key_by_name, (uint64_t)name);
    *out = known ? *known : 0;
    if (known || !name)
        return NULL;
    CLEANUP(text_deinit) struct text demangled = {0};
    CLEANUP(text_deinit) struct text key = {0};
    append_demangled(&demangled, names_text(matcher->origins->model->trace->names, name));
    append_match_key(&key, EVENT_KERNEL, text_str(&demangled));
    TRY(text_check(&demangled));
    TRY(text_check(&key));
    *out = str_hash(text_str(&key)) | 1;
    return map_put(&matcher->key_by_name, (uint64_t)name, *out);
}

static bool fits(const struct matcher *matcher, size_t node, const struct replayed_work *work)
{
    uint64_t key = matcher->node_keys.items[node];
    return matcher->origins->nodes.items[node].kind == work->kind && (!key || key == work->key);
}

// Pairs the work with the nodes from `first` to `end`, into `trial`. More is a better fit.
static int64_t try_capture(struct matcher *matcher, size_t first, size_t end)
{
    const struct model *model = matcher->origins->model;
    const struct graph_node *nodes = matcher->origins->nodes.items;
    int64_t score = 0;
    size_t next = first, matched = 0;
    bool has_unnamed = false;
    for (size_t i = 0; i < matcher->work.count; i++) {
        const struct replayed_work *work = &matcher->work.items[i];
        size_t node = next;
        while (node < end && node - next < MOST_SKIPPED && !fits(matcher, node, work))
            node++;
        bool is_found = node < end && fits(matcher, node, work);
        matcher->trial.items[i] = is_found ? (uint32_t)node : NO_ITEM;
        if (!is_found)
            continue;
        next = node + 1;
        matched++;
        has_unnamed |= !matcher->node_keys.items[node] && work->kind == EVENT_KERNEL;
        bool has_its_grid = nodes[node].grid[0] != 0;
        for (size_t axis = 0; axis < 3; axis++)
            has_its_grid &=
                nodes[node].grid[axis] == item_value(model, work->item, FIELD_GRID_X + axis);
        score += 4 + has_its_grid;
    }
    // Order alone is trusted only where all of both sides pair up. Another graph of the same model
    // shares many kernels, so names must account for nearly all.
    size_t larger = matcher->work.count > end - first ? matcher->work.count : end - first;
    bool is_filtered = model->trace->hidden[EVENT_KERNEL].count > 0;
    if (has_unnamed ? matched != larger
                    : matched * 10 < (is_filtered ? matcher->work.count : larger) * 9)
        return 0;
    int64_t graph = item_value(model, matcher->work.items[0].item, FIELD_GRAPH);
    if (graph && nodes[first].graph && graph != nodes[first].graph)
        return 0;
    return score - (int64_t)(end - first - matched) + (graph && graph == nodes[first].graph);
}

static bool differ_in_shapes(const struct matcher *matcher, const uint32_t *chosen)
{
    const struct graph_node *nodes = matcher->origins->nodes.items;
    for (size_t i = 0; i < matcher->work.count; i++)
        if (chosen[i] != NO_ITEM && matcher->trial.items[i] != NO_ITEM &&
            nodes[chosen[i]].origin.shapes != nodes[matcher->trial.items[i]].origin.shapes)
            return true;
    return false;
}

// Where several captures fit alike, the shapes are unknown: the work gets copies without them.
static struct error *forget_shapes(struct matcher *matcher, uint32_t *chosen)
{
    graph_node_list *nodes = &matcher->origins->nodes;
    for (size_t i = 0; i < matcher->work.count; i++) {
        if (chosen[i] == NO_ITEM)
            continue;
        struct graph_node copy = nodes->items[chosen[i]];
        copy.origin.shapes = copy.origin.arguments = 0;
        chosen[i] = (uint32_t)nodes->count;
        TRY(ARRAY_PUSH(nodes, copy));
    }
    return NULL;
}

static struct error *choose_capture(struct matcher *matcher)
{
    const struct graph_node *nodes = matcher->origins->nodes.items;
    size_t count = matcher->work.count, start = matcher->choices.count;
    for (size_t i = 0; i <= count; i++)
        TRY(ARRAY_PUSH(&matcher->choices, i ? NO_ITEM : false));
    TRY(array_reserve(&matcher->trial.items, &matcher->trial.capacity, count, sizeof(uint32_t)));
    uint32_t *is_ambiguous = &matcher->choices.items[start], *chosen = is_ambiguous + 1;
    int64_t best = 0;
    for (size_t first = 0, end; first < matcher->node_keys.count; first = end) {
        end = PARTITION_POINT(at, first, matcher->node_keys.count,
                              nodes[at].capture == nodes[first].capture);
        int64_t score = try_capture(matcher, first, end);
        if (score > best)
            memcpy(chosen, matcher->trial.items, count * sizeof *chosen);
        *is_ambiguous = score > best ? false
                                     : *is_ambiguous || (score > 0 && score == best &&
                                                         differ_in_shapes(matcher, chosen));
        best = most(best, score);
    }
    return *is_ambiguous ? forget_shapes(matcher, chosen) : NULL;
}

static int compare_work(const void *left, const void *right)
{
    const struct replayed_work *a = left, *b = right;
    return a->order != b->order ? COMPARE(a->order, b->order) : COMPARE(a->item, b->item);
}

// In a graph, the driver runs a small copy or memset as a kernel of its own, such as memcpy32_post.
static enum event_kind captured_kind(const struct model *model, const struct item *work)
{
    struct str name = item_text(model, work, FIELD_NAME);
    size_t stem = strlen("memcpy");
    if (work->kind == EVENT_KERNEL && name.length > stem &&
        isdigit((unsigned char)name.bytes[stem])) {
        if (str_starts_with(name, "memcpy"))
            return EVENT_MEMCPY;
        if (str_starts_with(name, "memset"))
            return EVENT_MEMSET;
    }
    return (enum event_kind)work->kind;
}

static struct error *match_launch(struct matcher *matcher, struct launch_run run)
{
    struct origins *origins = matcher->origins;
    const struct model *model = origins->model;
    matcher->work.count = 0;
    for (size_t at = run.first; at < run.end; at++) {
        // A node's id rises in the order of capture, which the order of running need not.
        struct replayed_work work = {.item = launch_at(model, at).work};
        work.kind = captured_kind(model, work.item);
        work.order = item_value(model, work.item, FIELD_GRAPH_NODE);
        TRY(key_of_name(matcher, item_value(model, work.item, FIELD_NAME), &work.key));
        TRY(ARRAY_PUSH(&matcher->work, work));
    }
    SORT(&matcher->work, compare_work);
    uint64_t signature = (uint64_t)item_value(model, matcher->work.items[0].item, FIELD_GRAPH);
    for (size_t i = 0; i < matcher->work.count; i++)
        signature = (signature ^ matcher->work.items[i].key ^
                     (uint64_t)item_value(model, matcher->work.items[i].item, FIELD_GRID_X)) *
                        0x9e3779b97f4a7c15U +
                    1;
    signature = signature << 24 | (matcher->work.count & 0xffffff);
    if (!map_find(&matcher->choice_by_signature, signature)) {
        TRY(map_put(&matcher->choice_by_signature, signature, matcher->choices.count));
        TRY(choose_capture(matcher));
    }
    size_t choice = *map_find(&matcher->choice_by_signature, signature);
    struct graph_matching *matching = &origins->matching;
    for (size_t i = 0; i < matcher->work.count && choice + 1 + i < matcher->choices.count; i++) {
        const struct item *work = matcher->work.items[i].item;
        uint32_t node = matcher->choices.items[choice + 1 + i];
        origins->node_of[work - model->work.items] = node;
        matching->matched += node != NO_ITEM;
        matching->ambiguous += node != NO_ITEM && matcher->choices.items[choice];
        matching->unchecked += node != NO_ITEM && matcher->work.items[i].kind == EVENT_KERNEL &&
                               !origins->nodes.items[node].name;
        if (node == NO_ITEM && !matching->first_unmatched)
            matching->first_unmatched = item_label(model, work);
    }
    return NULL;
}

struct error *match_graph_launches(struct origins *origins)
{
    const struct model *model = origins->model;
    CLEANUP(matcher_deinit) struct matcher matcher = {.origins = origins};
    if (origins->nodes.count > 0) {
        origins->node_of = malloc((model->work.count + 1) * sizeof *origins->node_of);
        if (!origins->node_of)
            return &error_no_memory;
        memset(origins->node_of, 0xff, model->work.count * sizeof *origins->node_of);
    }
    for (size_t i = 0; i < origins->nodes.count; i++) {
        TRY(ARRAY_PUSH(&matcher.node_keys, 0));
        TRY(key_of_name(&matcher,
                        origins->nodes.items[i].kind == EVENT_KERNEL ? origins->nodes.items[i].name
                                                                     : 0,
                        &matcher.node_keys.items[i]));
    }
    FOR_EACH_ITEM(call, &model->calls) {
        struct launch_run run =
            call->role == ROLE_GRAPH_LAUNCH ? launches_of(model, call) : (struct launch_run){0};
        if (run.first == run.end || launch_at(model, run.first).work->kind == EVENT_GRAPH)
            continue;
        origins->matching.work += (int64_t)(run.end - run.first);
        if (origins->node_of)
            TRY(match_launch(&matcher, run));
    }
    return NULL;
}
