#include "agent/cuda/graph_origins.h"

#include "agent/cuda/library.h"
#include "agent/cuda/tracing.h"
#include "agent/notes.h"
#include "agent/python/backtrace.h"
#include "agent/pytorch/modules.h"
#include "agent/pytorch/operators.h"
#include "agent/writer.h"

enum {
    MOST_OPEN_GRAPHS = 1024
};

static atomic_bool expects_announcements;
static atomic_int announcements;
static atomic_int open_captures;
// By the graph's id. The notes' lock guards these.
static struct graph_node_body next_nodes[MOST_OPEN_GRAPHS];

void graph_origins_expect_announcements(void)
{
    AS_GUEST;
    atomic_store(&expects_announcements, true);
    tracing_catch_up_outside_cuda();
}

void graph_origins_announce(int change)
{
    AS_GUEST;
    atomic_fetch_add(&announcements, change);
    tracing_catch_up_outside_cuda();
}

bool graph_origins_need_watching(void)
{
    return session->settings.takes_backtraces && !atomic_load(&expects_announcements);
}

bool graph_origins_are_wanted(void)
{
    return wants_backtraces(&session->settings) &&
           (atomic_load(&announcements) > 0 || atomic_load(&open_captures) > 0);
}

void graph_origins_begin_capture(void)
{
    atomic_fetch_add(&open_captures, 1);
    if (atomic_load(&announcements) <= 0)
        tracing_catch_up();
}

void graph_origins_end_capture(void)
{
    // It may have begun before the subscription.
    int open = atomic_load(&open_captures);
    while (open > 0 && !atomic_compare_exchange_weak(&open_captures, &open, open - 1))
        continue;
    if (atomic_load(&announcements) <= 0)
        futex_raise(&session->request); // The control thread switches the launches off again.
}

void graph_origins_forget_open_captures(void)
{
    atomic_store(&open_captures, 0);
}

// Unlike a graph's address, its id is never used again.
static uint32_t id_of(void *graph)
{
    uint32_t id = 0;
    return graph && cupti.get_graph_id(graph, &id) == CUPTI_OK ? id : 0;
}

void graph_origins_add(void *graph, const char *call, const char *symbol)
{
    uint32_t id = id_of(graph);
    struct attributes attributes = {0};
    operators_describe_innermost(&attributes);
    attributes_set(&attributes, ATTRIBUTE_STACK, python_backtrace());
    const char *texts[] = {symbol, call, modules_innermost_path()};
    uint32_t names[3] = {0};
    struct writer *writer = id ? notes_lock() : NULL;
    if (!writer)
        return;
    struct graph_node_body *body = &next_nodes[id % MOST_OPEN_GRAPHS];
    if (body->capture != id)
        *body = (struct graph_node_body){.capture = id};
    if (writer_prepare(writer, NOTES_GENERATION, texts, names, 3)) {
        body->call = names[1];
        attributes_set(&attributes, ATTRIBUTE_MODULE, names[2]);
        writer_add_attributes(writer, &attributes);
        writer_append(writer, record_head(RECORD_GRAPH_NODE, 0, names[0]), body, sizeof *body);
    }
    body->index++;
    notes_unlock();
}

void graph_origins_bind(void *graph_exec, void *graph)
{
    struct graph_made_body body = {.capture = id_of(graph), .generation = session_generation()};
    if (!graph_exec || !body.capture)
        return;
    uint32_t id = 0;
    if (!cupti.get_graph_exec_id || cupti.get_graph_exec_id(graph_exec, &id) != CUPTI_OK) {
        session_report(EVERY_GENERATION, "kernels in graphs have no Python stacks: CUPTI did not "
                                         "give a graph's id, which needs CUDA 12.3 or later");
        return;
    }
    struct writer *writer = notes_lock();
    if (!writer)
        return;
    uint32_t no_name = 0;
    if (writer_ready(writer, NOTES_GENERATION, NULL, &no_name))
        writer_append(writer, record_head(RECORD_GRAPH_MADE, 0, id), &body, sizeof body);
    notes_unlock();
}
