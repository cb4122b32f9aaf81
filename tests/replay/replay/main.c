// cupti-replay TAPE: acts as the CUDA job that the tape recorded.
//
// Each thread of the tape is a real thread. They pass one baton, so steps happen in the tape's
// order, and what this file keeps between steps needs no lock.
#include "../job/driver.h"
#include "../job/nvtx.h"
#include "../job/util.h"
#include "clock.h"
#include "schedule.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_THREADS = 4096,
    MAX_DEPTH = 16,
    FIRST_VERSION_OF_13 = 130000
};

struct player {
    uint32_t thread;
    size_t last_step;
    pthread_t handle;
    sem_t baton;
    struct api_call calls[MAX_DEPTH];
    size_t depth;
};

struct open_range {
    uint64_t on_tape, live;
    void *domain;
};

static struct tape tape;
static struct schedule schedule;
static size_t cursor;
static uint64_t shift; // Added to a tape's time, it gives today's.
static _Atomic uint64_t tape_now;
static struct player *players[MAX_THREADS];
static size_t player_count;
static void **domains; // By string id.
static struct open_range *ranges;
static size_t range_count;
// A graph is its id. The tape's handle is known once its capture has ended.
static struct graph {
    uint32_t id;
    uint64_t handle;
} * graphs;
static size_t graph_count;
static bool is_capturing;

static uint64_t device_clock(void)
{
    return tape_now;
}

static void start_cuda(void)
{
    static bool started;
    if (started)
        return;
    started = true;
    driver_inject();
    driver_ready();
}

static void submit(union record *record, size_t size, uint64_t start, uint64_t end)
{
    if (record->kind == KIND_EVENT) {
        standin->submit(record, size, WORK_DONE);
        return;
    }
    uint64_t times[3] = {start ? start + shift : 0, end ? end + shift : 0, end ? end + shift : 0};
    memcpy(record->bytes + record_times_offset(record->kind), times,
           (record->kind == KIND_KERNEL ? 3 : 2) * sizeof times[0]);
    standin->submit(record, size, end);
}

// With GRAPH_TRACE on, CUPTI reports a graph launch as one record, and none of its nodes.
static void submit_whole_graph(const struct step *step)
{
    union record record = {.graph = {.kind = KIND_GRAPH, .correlation = step->call->correlation}};
    uint64_t end = 0;
    for (size_t i = 0; i < step->work_count; i++) {
        const union record *node = step->work[i].record;
        if (node->kind == KIND_KERNEL) {
            record.graph.device = node->kernel.device;
            record.graph.graph = node->kernel.graph;
            record.graph.context = node->kernel.context;
            record.graph.stream = node->kernel.stream;
        }
        if (step->work[i].end > end)
            end = step->work[i].end;
    }
    submit(&record, sizeof record.graph, step->work[0].start, end);
}

static void submit_work(const struct step *step)
{
    for (size_t i = 0; i < step->work_count; i++)
        submit(step->work[i].record, step->work[i].size, step->work[i].start, step->work[i].end);
}

static const struct tape_detail *detail_of(const struct call_record *call)
{
    for (size_t i = 0; i < tape.detail_count; i++)
        if (tape.details[i].correlation == call->correlation)
            return &tape.details[i];
    return NULL;
}

static const char *launched_symbol(const struct step *step, const char *name)
{
    if (!strstr(name, "Launch") || !strstr(name, "Kernel"))
        return NULL;
    if (step->work && step->work->record->kind == KIND_KERNEL)
        return step->work->record->kernel.name;
    const struct tape_detail *detail = detail_of(step->call); // A launch in a stream capture.
    return detail && detail->symbol ? detail->symbol : "unknown_kernel";
}

// Tapes hold no callbacks on resources, so a call in a stream capture that ran nothing is a node.
static void follow_capture(const struct step *step, const char *name)
{
    if (step->call->result)
        return;
    if (strstr(name, "BeginCapture")) {
        graphs = grow(graphs, graph_count, sizeof *graphs);
        graphs[graph_count] = (struct graph){.id = (uint32_t)graph_count + 1};
        graph_count++;
        is_capturing = true;
    } else if (is_capturing && strstr(name, "EndCapture")) {
        const struct tape_detail *detail = detail_of(step->call);
        graphs[graph_count - 1].handle = detail ? detail->graph : 0;
        is_capturing = false;
    } else if (is_capturing && !step->work) {
        uint32_t kind = strstr(name, "Memcpy") ? KIND_MEMCPY : KIND_MEMSET;
        if (strstr(name, "Launch") || strstr(name, "Memcpy") || strstr(name, "Memset"))
            standin->add_node(&graphs[graph_count - 1],
                              strstr(name, "Launch") ? KIND_KERNEL : kind);
    }
}

static struct graph *graph_of(uint64_t handle)
{
    for (size_t i = graph_count; i-- > 0;)
        if (graphs[i].handle == handle)
            return &graphs[i];
    return NULL;
}

static void enter(struct player *self, const struct step *step)
{
    uint32_t domain = call_domain(step->call);
    const char *name = tape.call_names[domain][step->call->id];
    if (!name)
        die("the tape does not name call %u of domain %u", step->call->id, domain);
    if (self->depth == MAX_DEPTH)
        die("calls nest more than %d deep", MAX_DEPTH);
    struct api_call *call = &self->calls[self->depth++];
    api_enter(call, domain, step->call->id, step->call->correlation, launched_symbol(step, name));
    if (step->work && strstr(name, "GraphLaunch") && standin->enabled(KIND_GRAPH))
        submit_whole_graph(step);
    else
        submit_work(step);
    follow_capture(step, name);
    api_leave_inner(call);
}

static void leave(struct player *self, const struct step *step)
{
    struct api_call *call = &self->calls[--self->depth];
    const struct tape_detail *detail = detail_of(step->call);
    const void *graph_exec = detail ? &detail->graph_exec : NULL;
    uintptr_t parameters[2] = {0};
    if (detail && detail->graph_exec) {
        parameters[0] = (uintptr_t)&graph_exec;
        parameters[1] = (uintptr_t)graph_of(detail->graph);
    }
    struct graph *captured = detail && !detail->graph_exec ? graph_of(detail->graph) : NULL;
    if (captured)
        parameters[1] = (uintptr_t)&captured;
    call->outer.parameters = parameters;
    api_leave(call, (int)step->call->result);
    call->outer.parameters = NULL;
}

static void end_range(uint64_t on_tape)
{
    for (size_t i = range_count; i-- > 0;) {
        if (ranges[i].on_tape == on_tape) {
            nvtx_end(ranges[i].domain, ranges[i].live);
            ranges[i] = ranges[--range_count];
            return;
        }
    }
}

static void annotate(const struct tape_nvtx *item)
{
    void *domain = domains[item->domain];
    switch (item->op) {
    case NVTX_PUSH:
        if (item->payload.schema)
            nvtx_push_payload(domain, item->text, &item->payload);
        else
            nvtx_push(domain, item->text);
        break;
    case NVTX_POP:
        if (item->payload.schema)
            nvtx_pop_payload(domain, &item->payload);
        else
            nvtx_pop(domain);
        break;
    case NVTX_MARK:
        nvtx_mark(domain, item->text);
        break;
    case NVTX_START:
        ranges = grow(ranges, range_count, sizeof *ranges);
        ranges[range_count++] =
            (struct open_range){item->range, nvtx_start(domain, item->text), domain};
        break;
    default:
        end_range(item->range);
    }
}

// Loading happens on the true clock, as the tape holds no time for it.
static void prepare(const struct step *step)
{
    if (step->type != STEP_NVTX) {
        start_cuda();
        return;
    }
    nvtx_load();
    uint32_t domain = step->nvtx->domain;
    if (!tape.strings[domain] || domains[domain])
        return;
    domains[domain] = nvtx_domain(tape.strings[domain]);
    for (const struct tape_schema *schema = tape.schemas; schema < tape.schemas + tape.schema_count;
         schema++)
        if (schema->domain == domain)
            nvtx_add_schema(domains[domain], schema->id, schema->entries, schema->count);
}

static void play_step(struct player *self, const struct step *step)
{
    prepare(step);
    tape_now = step->time;
    clock_hold(step->time + shift);
    switch (step->type) {
    case STEP_ENTER:
        enter(self, step);
        break;
    case STEP_LEAVE:
        leave(self, step);
        break;
    case STEP_NVTX:
        annotate(step->nvtx);
        break;
    case STEP_WORK:
        submit_work(step);
        break;
    }
    clock_release();
}

static struct player *player_of(uint32_t thread)
{
    for (size_t i = 0; i < player_count; i++)
        if (players[i]->thread == thread)
            return players[i];
    if (player_count == MAX_THREADS)
        die("the tape has more than %d threads", MAX_THREADS);
    struct player *player = need(calloc(1, sizeof *player));
    player->thread = thread;
    sem_init(&player->baton, 0, 0);
    players[player_count++] = player;
    return player;
}

static void pass_baton(void)
{
    if (cursor < schedule.count)
        sem_post(&player_of(schedule.steps[cursor].thread)->baton);
}

static void *play(void *argument)
{
    struct player *self = argument;
    for (bool more = self->last_step > 0; more;) {
        while (sem_wait(&self->baton) != 0)
            continue;
        while (cursor < schedule.count && schedule.steps[cursor].thread == self->thread)
            play_step(self, &schedule.steps[cursor++]);
        more = cursor < self->last_step;
        pass_baton();
    }
    return NULL;
}

static void load_cupti(void)
{
    driver_load_cupti(tape.version < FIRST_VERSION_OF_13 ? 12 : 13);
    standin->set_version(tape.version);
    standin->set_device_clock(device_clock);
    for (uint32_t domain = 1; domain < DOMAIN_LIMIT; domain++)
        for (uint32_t id = 1; id < CALL_ID_LIMIT; id++)
            if (tape.call_names[domain][id])
                standin->name_call(domain, id, tape.call_names[domain][id]);
    for (size_t i = 0; i < tape.device_count; i++)
        standin->add_device(tape.devices[i].record, tape.devices[i].size);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        die("usage: cupti-replay TAPE");
    tape_read(&tape, argv[1]);
    schedule = schedule_make(&tape);
    domains = need(calloc(tape.string_count, sizeof(void *)));
    load_cupti();

    struct player *main_thread = player_of(tape.pid);
    for (size_t i = 0; i < schedule.count; i++)
        player_of(schedule.steps[i].thread)->last_step = i + 1;
    for (size_t i = 1; i < player_count; i++)
        if (pthread_create(&players[i]->handle, NULL, play, players[i]) != 0)
            die("cannot start a thread");
    shift = schedule.count ? now_ns() - schedule.steps[0].time : 0;
    pass_baton();
    play(main_thread);
    for (size_t i = 1; i < player_count; i++)
        pthread_join(players[i]->handle, NULL);
    start_cuda();
    tape_now = UINT64_MAX; // The recorded job ended with all its work done.
    return 0;
}
