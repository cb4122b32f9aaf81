#include "analyze/replay/replay.h"

#include "analyze/words.h"
#include "base/median.h"

#include <stdlib.h>

static struct error *time_steps(const struct graph_part *part, struct replay *replay)
{
    const int64_t *times = replay->times;
    int64_t previous_end = INT64_MIN;
    bool was_ahead = false;
    for (size_t i = 0; i < part->steps.count; i++) {
        const struct step_instants *step = &part->steps.items[i];
        bool is_joined = i > 0 && step->is_joined;
        struct step_times own = {
            .host_start = times[step->host_start],
            .host_end = times[step->host_end],
            .gpu_ready = step->gpu_ready == NO_INSTANT ? INT64_MIN : times[step->gpu_ready],
            .gpu_end = step->gpu_end == NO_INSTANT ? INT64_MIN : times[step->gpu_end],
            .follows_backlog = step->follows_backlog};
        struct interval timed = {.start = own.host_start, .end = most(own.gpu_end, own.host_end)};
        if (!step->is_whole_span)
            timed = time_step(own, is_joined && was_ahead ? previous_end : INT64_MIN);
        struct replayed_step replayed = {
            .end = timed.end == own.gpu_end && step->gpu_end != NO_INSTANT ? step->gpu_end
                                                                           : step->host_end,
            .duration = timed.end - timed.start,
            .period = timed.end - (is_joined ? previous_end : timed.start)};
        TRY(ARRAY_PUSH(&replay->steps, replayed));
        previous_end = timed.end;
        was_ahead = timed.end > own.host_end;
    }
    return NULL;
}

// The arrivals at one collective follow each other, from `first` on.
static struct error *median_arrival(const struct graph *graph, struct replay *replay, size_t first,
                                    int64_t *out)
{
    const struct edge *edges = graph->edges.items;
    replay->arrivals.count = 0;
    for (size_t i = first; i < graph->edges.count && edges[i].to == edges[first].to; i++)
        TRY(ARRAY_PUSH(&replay->arrivals, replay->times[edges[i].from] + edges[i].lag));
    *out = whole_ns(median_of(replay->arrivals.items, replay->arrivals.count));
    return NULL;
}

struct error *replay_graph(const struct graph *graph, const struct change_set *change,
                           struct replay *out)
{
    size_t count = graph->measured.count;
    if (!out->times) {
        out->times = malloc((count + 1) * sizeof *out->times);
        out->binding = malloc((count + 1) * sizeof *out->binding);
    }
    if (!out->times || !out->binding)
        return &error_no_memory;
    for (size_t i = 0; i < count; i++) {
        out->times[i] = graph->measured.items[i];
        out->binding[i] = NO_ITEM;
    }
    for (size_t i = 0; i < graph->edges.count; i++) {
        const struct edge *edge = &graph->edges.items[i];
        double factor = change->factors ? change->factors[edge->account] : 1;
        bool is_first = out->binding[edge->to] == NO_ITEM;
        if (edge->type == EDGE_SYNC && (factor == 0 || change->drops_waits))
            continue;
        int64_t time = out->times[edge->from] + edge->lag;
        int64_t length = change->lengths ? change->lengths[i] : edge->scalable;
        if ((factor != 1 || length != edge->scalable) && edge->scalable > 0)
            time += whole_ns((double)length * factor) - edge->scalable;
        if (edge->type == EDGE_ARRIVAL && change->evens_ranks) {
            if (!is_first)
                continue;
            TRY(median_arrival(graph, out, i, &time));
        }
        if (is_first || time > out->times[edge->to]) {
            out->times[edge->to] = time;
            out->binding[edge->to] = (uint32_t)i;
        }
    }
    out->steps.count = 0;
    for (size_t i = 0; i < graph->parts.count; i++)
        TRY(time_steps(&graph->parts.items[i], out));
    return NULL;
}

void replay_deinit(struct replay *replay)
{
    free(replay->times);
    free(replay->binding);
    free(replay->steps.items);
    free(replay->arrivals.items);
}

const struct edge *next_on_path(const struct graph *graph, const struct replay *replay,
                                struct path_cursor *cursor, int64_t *length)
{
    if (cursor->left <= 0 || replay->binding[cursor->instant] == NO_ITEM)
        return NULL;
    const struct edge *edge = &graph->edges.items[replay->binding[cursor->instant]];
    // The lags around a collective only change from one rank's clock to another's.
    int64_t lag = edge->lag;
    if (edge->type == EDGE_ARRIVAL)
        lag = 0;
    else if (edge->type == EDGE_COLLECTIVE)
        lag = edge->scalable;
    *length = least(most(lag - cursor->owed, 0), cursor->left);
    cursor->owed = most(cursor->owed - lag, 0);
    cursor->left -= *length;
    cursor->instant = edge->from;
    return edge;
}

static bool has_edge(const struct graph *graph, enum edge_type type)
{
    for (size_t i = 0; i < graph->edges.count; i++)
        if (graph->edges.items[i].type == type)
            return true;
    return false;
}

struct error *list_guesses(const struct graph *graph, struct arena *arena, sentence_list *out)
{
    const struct guesses *guesses = &graph->guesses;
    const struct {
        int64_t count;
        const char *one;
        const char *several;
        const char *rest;
    } kinds[] = {
        {guesses->waits, "call was", "calls were",
         "taken to wait for the GPU work that had ended last, since the trace does not say"},
        {guesses->step_waits, "step was", "steps were",
         "taken to wait for the GPU, since range and work end together though no call waits"},
        {guesses->stream_waits, "GPU operation was", "GPU operations were",
         "taken to wait for work that had just ended on another stream; waits that cost no time "
         "are not seen"},
        {guesses->hand_overs, "thread was", "threads were",
         "taken to work in turn with the main thread, as autograd's does"},
        {guesses->followers, "helper thread was", "helper threads were",
         "taken to be woken by the main thread"},
        {guesses->unlaunched, "GPU operation has", "GPU operations have",
         "no launch in the trace, so only the stream's order holds there"},
        {guesses->cut_edges, "dependency was", "dependencies were", "left out, to break a cycle"},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (kinds[i].count)
            TRY(ARRAY_PUSH(
                out, arena_format(arena, "%s %s",
                                  counted(kinds[i].count, kinds[i].one, kinds[i].several).text,
                                  kinds[i].rest)));
    if (!has_edge(graph, EDGE_SYNC) && has_edge(graph, EDGE_LAUNCH))
        TRY(ARRAY_PUSH(out, "no call was seen to wait for a kernel, so all the host's time was "
                            "taken to be its own work, which a faster GPU does not shorten"));
    if (guesses->unexplained)
        TRY(ARRAY_PUSH(
            out,
            arena_format(
                arena,
                "%s of delays follow from nothing in the trace, and keep their measured length",
                in_words((double)guesses->unexplained).text)));
    for (size_t i = 0; i < out->count; i++)
        if (!out->items[i])
            return &error_no_memory;
    return NULL;
}
