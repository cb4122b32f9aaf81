// The critical path, and the waits that held something up, from the job's dependency graph.
#include "analyze/replay/critical_path.h"
#include "analyze/tracks/overlay.h"
#include "base/deadline.h"

// Work that starts within this of what it waits for was held up by it.
#define PROMPT_START (MILLISECONDS / 20)

enum {
    MOST_WAITS = 10000,
    MOST_OPERATIONS = 1 << 15, // The graph takes some 600 bytes for each.
};

struct drawing {
    struct overlay *overlay;
    struct key_set known; // Kinds and names, with their notes beside them.
    ARRAY(uint32_t) notes;
};

static void drawing_deinit(struct drawing *drawing)
{
    key_set_deinit(&drawing->known);
    free_pointer(&drawing->notes);
}

static struct error *add_note(struct drawing *drawing, const struct path_piece *piece,
                              bool is_kernel)
{
    const struct model *model = piece->model;
    CLEANUP(text_deinit) struct text label = {0};
    append_demangled(&label, names_text(model->trace->names, piece->name));
    TRY(text_check(&label));
    const struct str texts[NOTE_FIELD_COUNT] = {
        [NOTE_LABEL] = text_str(&label),
        [NOTE_STYLE] = str_from(piece->kind == PATH_LINE ? "python" : path_kind_names[piece->kind]),
        [NOTE_KIND] = str_from(
            is_kernel ? kernel_kind_names[item_type(model, piece->item)->label.kernel_kind] : "")};
    uint32_t note;
    TRY(overlay_add_note(drawing->overlay, texts, &note));
    return ARRAY_PUSH(&drawing->notes, note);
}

static struct error *add_piece(void *context, const struct path_piece *piece)
{
    struct drawing *drawing = context;
    struct overlay *overlay = drawing->overlay;
    const struct model *model = piece->model;
    bool is_kernel = piece->kind == PATH_KERNEL && piece->item;
    size_t number;
    TRY(key_set_add(&drawing->known, (int64_t[]){piece->kind, piece->name}, &number));
    if (number == drawing->notes.count)
        TRY(add_note(drawing, piece, is_kernel));
    struct slice slice = {.start = piece->start,
                          .end = piece->start + piece->duration,
                          .shape = drawing->notes.items[number]};
    return overlay_add_slice(
        overlay, (struct track_key){.process = model->process, .type = TRACK_CRITICAL_PATH}, slice);
}

static struct anchor anchor_of(const struct event_graph *job, const struct edge *edge, int64_t time)
{
    const struct model *model =
        job->graph.parts.items[job->graph.chains.items[edge->chain].part].model;
    struct track_key calls = {
        .process = model->process, .type = TRACK_CALLS, .place = item_lane(model, edge->item)};
    return (struct anchor){
        .track = edge->item->kind == EVENT_CUDA_CALL ? calls : stream_of(model, edge->item),
        .start = edge->item->start,
        .time = time};
}

static struct error *add_wait(struct overlay *overlay, struct anchor from, struct anchor to)
{
    bool is_full = overlay->waits.count >= 2 * (size_t)MOST_WAITS;
    overlay->waits_left_out += is_full;
    return is_full ? NULL : ARRAY_APPEND(&overlay->waits, ((struct anchor[]){from, to}), 2);
}

// For each instant, the run of the work that ended then. Where all ranks have come to a collective,
// the run of the last to come.
static void find_runs(const struct graph *graph, const struct edge **runs)
{
    for (const struct edge *edge = graph->edges.items;
         edge < graph->edges.items + graph->edges.count; edge++) {
        if (edge->type == EDGE_COLLECTIVE && edge->scalable == item_duration(edge->item))
            runs[edge->from] = edge;
        if (edge->type == EDGE_COLLECTIVE || (edge->type == EDGE_RUN && edge->to == edge->from + 1))
            runs[edge->to] = edge;
        else if (edge->type == EDGE_JOIN &&
                 graph->measured.items[edge->from] == graph->measured.items[edge->to])
            runs[edge->to] = runs[edge->from];
    }
}

static struct error *add_wait_of(struct overlay *overlay, const struct event_graph *job,
                                 const struct edge *const *runs, const struct edge *edge)
{
    const struct edge *before = runs[edge->from];
    const struct edge *after = edge->type == EDGE_EVENT ? runs[edge->to + 1] : edge;
    if (!before || !after || !after->item || before == after ||
        !(KIND_BIT(before->item->kind) & GPU_KINDS))
        return NULL;
    const struct item *first = before->item, *second = after->item;
    if (edge->type == EDGE_EVENT && second->start - first->end <= PROMPT_START)
        return add_wait(overlay, anchor_of(job, before, first->end),
                        anchor_of(job, after, second->start));
    if (edge->type == EDGE_SYNC && first->end > second->start)
        return add_wait(overlay, anchor_of(job, before, first->end),
                        anchor_of(job, after, second->end));
    if (edge->type == EDGE_COLLECTIVE && item_duration(second) - edge->scalable > PROMPT_START)
        return add_wait(overlay, anchor_of(job, before, first->start),
                        anchor_of(job, after, second->end - edge->scalable));
    return NULL;
}

struct error *overlay_add_paths(struct overlay *overlay, struct analysed_trace *all)
{
    CLEANUP(event_graph_deinit) struct event_graph job = {0};
    TRY(event_graph_init(&job, all, MOST_OPERATIONS));
    overlay->lacks_paths = job.is_cut;
    CLEANUP(drawing_deinit) struct drawing drawing = {.overlay = overlay, .known.width = 2};
    TRY(walk_critical_paths(&job, add_piece, &drawing));
    CLEANUP(free_pointer)
    const struct edge **runs = calloc(job.graph.measured.count + 1, sizeof(void *));
    if (!runs)
        return &error_no_memory;
    if (job.graph.edges.count > 0)
        find_runs(&job.graph, runs);
    for (size_t i = 0; i < job.graph.edges.count; i++)
        TRY(add_wait_of(overlay, &job, runs, &job.graph.edges.items[i]));
    return NULL;
}
