#include "graphs.h"

#include "../job/util.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    MOST_LANES = 64,
    LARGEST_COPY_BY_KERNEL = 4096,
};

enum step_type {
    STEP_TASK,
    STEP_MARK,
    STEP_WAIT
};

struct step {
    enum step_type type;
    size_t lane;
    size_t mark;
    struct task task;
};

// Both begin with their id, where the stand-in CUPTI looks for it.
struct graph {
    uint32_t id;
    bool is_open;
    const struct stream *lanes[MOST_LANES];
    struct step *steps;
    size_t step_count, node_count;
};

struct graph_exec {
    uint32_t id;
    const struct graph *graph;
};

static _Atomic uint32_t last_id = 1;

uint64_t graph_capture_id(const struct graph *graph)
{
    return graph->id;
}

size_t graph_node_count(const struct graph *graph)
{
    return graph->node_count;
}

bool graph_is_open(const struct graph *graph)
{
    return graph->is_open;
}

static size_t add_step(struct graph *graph, const struct stream *stream, struct step step)
{
    while (graph->lanes[step.lane] && graph->lanes[step.lane] != stream)
        if (++step.lane == MOST_LANES)
            die("a capture has more than %d streams", MOST_LANES);
    graph->lanes[step.lane] = stream;
    graph->steps = grow(graph->steps, graph->step_count, sizeof step);
    graph->steps[graph->step_count] = step;
    return graph->step_count++;
}

void graph_add_task(struct graph *graph, const struct stream *stream, const struct task *task)
{
    struct step step = {.type = STEP_TASK, .task = *task};
    // The driver does a graph's small copies with a kernel of its own, and CUPTI reports that.
    if (task->work.copy_kind == COPY_ON_DEVICE && task->work.bytes <= LARGEST_COPY_BY_KERNEL)
        step.task.work = (struct work){
            .kind = KIND_KERNEL, .name = "memcpy32_post", .grid = {1, 1, 1}, .block = {32, 1, 1}};
    add_step(graph, stream, step);
    graph->node_count++;
}

size_t graph_add_mark(struct graph *graph, const struct stream *stream)
{
    return add_step(graph, stream, (struct step){.type = STEP_MARK});
}

void graph_add_wait(struct graph *graph, const struct stream *stream, size_t mark)
{
    add_step(graph, stream, (struct step){.type = STEP_WAIT, .mark = mark});
}

int graph_begin_capture(struct api api, void *handle)
{
    struct stream *stream = stream_of(handle);
    struct graph *graph = need(calloc(1, sizeof *graph));
    *graph = (struct graph){.id = ++last_id, .is_open = true, .lanes = {stream}};
    device_lock();
    stream->capture = graph;
    device_unlock();
    gpu_call_with(api, (void *[]){handle, NULL}, 0);
    return 0;
}

int graph_end_capture(struct api api, void *handle, struct graph **graph)
{
    device_lock();
    *graph = stream_of(handle)->capture;
    if (*graph) {
        (*graph)->is_open = false;
        streams_leave_capture(*graph);
    }
    device_unlock();
    return gpu_call_with(api, (void *[]){handle, (void *)graph}, *graph ? 0 : ERROR_ILLEGAL_STATE);
}

int graph_instantiate(struct api api, struct graph_exec **exec, struct graph *graph)
{
    *exec = need(malloc(sizeof **exec));
    **exec = (struct graph_exec){.id = ++last_id, .graph = graph};
    return gpu_call_with(api, (void *[]){(void *)exec, graph}, 0);
}

int graph_update(struct api api, struct graph_exec *exec, struct graph *graph)
{
    bool fits = exec->graph->node_count == graph->node_count;
    if (fits)
        exec->graph = graph;
    return gpu_call_with(api, (void *[]){exec, graph}, fits ? 0 : ERROR_GRAPH_UPDATE);
}

struct span {
    uint64_t start, end;
};

// Gives each step its times, and returns the end of the last.
static uint64_t schedule(const struct graph *graph, uint64_t start_ns, struct span *spans)
{
    uint64_t lanes[MOST_LANES];
    for (size_t lane = 0; lane < MOST_LANES; lane++)
        lanes[lane] = start_ns;
    uint64_t end_ns = start_ns;
    for (size_t i = 0; i < graph->step_count; i++) {
        const struct step *step = &graph->steps[i];
        uint64_t *lane = &lanes[step->lane];
        spans[i].start = *lane;
        if (step->type == STEP_TASK)
            *lane = task_end(&step->task, *lane);
        if (step->type == STEP_WAIT && spans[step->mark].end > *lane)
            *lane = spans[step->mark].end;
        spans[i].end = *lane;
        if (*lane > end_ns)
            end_ns = *lane;
    }
    return end_ns;
}

static void report_whole(const struct graph_exec *exec, struct placement at)
{
    union record record = {.graph = {.kind = KIND_GRAPH,
                                     .correlation = at.correlation,
                                     .start = standin->to_timestamp(at.start),
                                     .end = standin->to_timestamp(at.end),
                                     .device = at.device,
                                     .graph = exec->id,
                                     .context = GPU_CONTEXT,
                                     .stream = at.stream}};
    standin->submit(&record, sizeof record.graph, at.end);
}

int graph_launch(struct api api, const struct graph_exec *exec, void *handle)
{
    const struct graph *graph = exec->graph;
    struct stream *stream = stream_of(handle);
    struct api_call call;
    gpu_enter(&call, api, NULL);
    struct span *spans = need(calloc(graph->step_count + 1, sizeof *spans));
    struct placement whole = {.start = now_ns(),
                              .device = stream->device,
                              .stream = stream->id,
                              .correlation = call.outer.correlation};
    device_lock();
    if (stream->idle_at_ns > whole.start)
        whole.start = stream->idle_at_ns;
    whole.end = stream->idle_at_ns = schedule(graph, whole.start, spans);
    device_unlock();

    bool is_whole = standin->enabled(KIND_GRAPH);
    if (is_whole)
        report_whole(exec, whole);
    uint64_t node = (uint64_t)exec->id << 32;
    for (size_t i = 0; i < graph->step_count; i++) {
        const struct step *step = &graph->steps[i];
        if (step->type != STEP_TASK)
            continue;
        struct placement at = whole;
        at.start = spans[i].start;
        at.end = spans[i].end;
        at.graph_node = node++;
        if (step->lane)
            at.stream = graph->lanes[step->lane]->id;
        task_run(&step->task, at, !is_whole);
    }
    free(spans);
    api_leave(&call, 0);
    return 0;
}
