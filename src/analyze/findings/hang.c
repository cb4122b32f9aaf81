// Where each thread was when a process had stopped making progress.
#include "analyze/findings/incidents.h"
#include "analyze/series.h"
#include "analyze/unended.h"
#include "analyze/words.h"
#include "base/deadline.h"
#include "base/map.h"
#include "model/launches.h"

#include <inttypes.h>

// Whoever reads a flight recorder already suspects a hang.
#define SHORTEST_HANG_NS SECONDS
#define SHORTEST_SUSPECTED_HANG_NS (250 * MILLISECONDS)

enum {
    MOST_NAMED = 64,
    LONGEST_QUOTED = 120
};

void incidents_select(struct selection *selection)
{
    unended_select(selection);
    series_select(selection);
    selection_add(selection, KIND(CUDA_CALL), FIELDS(SYMBOL, RESULT));
}

static void quote(struct text *out, struct str name)
{
    bool is_long = name.length > LONGEST_QUOTED;
    text_format(out, "'%.*s%s'", is_long ? LONGEST_QUOTED : (int)name.length, name.bytes,
                is_long ? "..." : "");
}

// Garbage collections are warpline's own ranges, and go on in a job that is stuck.
static int64_t last_end(const struct item_list *items, int64_t last)
{
    for (size_t i = 0; i < items->count; i++)
        if (!items->items[i].is_hidden && items->items[i].role != ROLE_COLLECTING)
            last = most(last, items->items[i].end);
    return last;
}

// Operators count too: a rank that went on into its backward pass is not the one that stopped
// first.
static int64_t last_host_end(const struct model *model, int64_t last)
{
    return last_end(&model->operators, last_end(&model->ranges, last_end(&model->calls, last)));
}

static int compare_calls(const void *left, const void *right)
{
    return COMPARE(((const struct item *)left)->start, ((const struct item *)right)->start);
}

struct unfinished {
    size_t count;
    name_id first; // Its kernel's name, or else the call's.
};

// Those from the first finished launch on, since earlier ones may have lost their work to the
// flight recorder. In a stream capture a launch runs nothing.
static struct error *find_unfinished(const struct model *model, struct unfinished *out)
{
    int64_t since = INT64_MIN;
    CLEANUP(free_pointer) ARRAY(struct item) calls = {0};
    FOR_EACH_ITEM(call, &model->calls) {
        if (call->has_work)
            since = since == INT64_MIN ? call->start : least(since, call->start);
        else if (!call->is_hidden)
            TRY(ARRAY_PUSH(&calls, *call));
    }
    SORT(&calls, compare_calls);
    struct unfinished outside = {0};
    int captures = 0;
    for (size_t i = 0; i < calls.count; i++) {
        const struct item *call = &calls.items[i];
        struct str name = names_text(model->trace->names, item_label(model, call));
        name_id symbol = (name_id)item_value(model, call, FIELD_SYMBOL);
        if (str_contains(name, "EndCapture")) {
            *out =
                captures
                    ? *out
                    : outside; // An end without a beginning: all since the last end was captured.
            captures -= captures > 0;
            outside = *out;
        } else if (item_value(model, call, FIELD_RESULT) != 0) {
            continue;
        } else if (str_contains(name, "BeginCapture")) {
            captures++;
        } else if (!captures && call->start >= since &&
                   (symbol || str_contains(name, "GraphLaunch"))) {
            if (out->count == 0)
                out->first = symbol ? symbol : item_label(model, call);
            out->count++;
        }
    }
    return NULL;
}

static void describe_unfinished(const struct trace *trace, struct unfinished unfinished,
                                struct text *out)
{
    CLEANUP(text_deinit) struct text name = {0};
    append_demangled(&name, names_text(trace->names, unfinished.first));
    text_format(out, " Launched and never seen to finish: %zu, beginning with ", unfinished.count);
    quote(out, text_str(&name));
    text_append(out, unfinished.count > 1 ? STR(" (CUPTI holds back finished kernels that share a "
                                                "buffer with a stuck one).")
                                          : STR("."));
}

static void describe_threads(const struct model *model, const struct unended *open, size_t count,
                             struct text *out)
{
    const struct trace *trace = model->trace;
    size_t named = 0;
    for (const struct unended *item = open, *last = NULL; item < open + count; item++) {
        named += item->kind != EVENT_UNFINISHED_GPU;
        if (item->kind == EVENT_UNFINISHED_GPU || named > MOST_NAMED)
            continue;
        struct str thread = trace_thread_name(trace, item->process, item->thread);
        if (last && last->thread == item->thread)
            text_append(out, STR(" > "));
        else
            text_format(out, "%s Thread %" PRId64 "%s%s%s is in ", last ? "." : "", item->thread,
                        thread.length ? " (" : "", thread.bytes, thread.length ? ")" : "");
        quote(out, names_text(trace->names, item->label));
        if (item->kind == EVENT_OPEN_CALL)
            text_format(out, ", which has not returned for %s",
                        in_words((double)(capture_end(model) - item->start)).text);
        last = item;
    }
    text_append(out, named > MOST_NAMED ? STR(". `warpline info` lists the rest.")
                     : named            ? STR(".")
                                        : STR(""));
}

// The main thread's last sample, if it is from the stall.
static struct error *describe_python(struct examination *examination, int64_t since,
                                     struct waste *waste, struct text *out)
{
    const struct trace *trace = examination->model->trace;
    const struct sample *last = examination->samples.count
                                    ? &examination->samples.items[examination->samples.count - 1]
                                    : NULL;
    stack_id line = 0;
    if (last && last->end > since)
        TRY(find_line(&examination->lines, last->stack, &line));
    if (!line)
        return NULL;
    CLEANUP(text_deinit) struct text where = {0};
    text_format(&where, "%s (",
                names_text(trace->names, stacks_frame(trace->stacks, line).function).bytes);
    append_line(&where, trace, line);
    text_append_char(&where, ')');
    text_format(out, " Python is in %s.", text_chars(&where));
    return names_intern_text(trace->names, &where, &waste->where);
}

static struct error *examine(struct examination *examination, const struct unended *open,
                             size_t open_count)
{
    const struct model *model = examination->model;
    struct facts *facts = examination->facts;
    const struct trace *trace = model->trace;
    bool is_suspected = trace_property(trace, "keep_last").length > 0;
    int64_t start = most(model->rows->capture.start, trace->start);
    int64_t progress =
        model->work.count ? last_end(&model->work, start) : last_host_end(model, start);
    int64_t stall = capture_end(model) - progress;
    if (stall < (is_suspected ? SHORTEST_SUSPECTED_HANG_NS : SHORTEST_HANG_NS))
        return NULL;
    struct unfinished unfinished = {0};
    TRY(find_unfinished(model, &unfinished));
    // Jobs that end well leave ranges open too.
    bool is_stuck =
        is_suspected &&
        (unfinished.count || (open_count && !str_is(trace_property(trace, "exit_status"), "0")));
    for (size_t i = 0; i < open_count; i++)
        is_stuck |=
            open[i].kind != EVENT_OPEN_RANGE && capture_end(model) - open[i].start >= stall / 2;
    if (!is_stuck)
        return NULL;

    CLEANUP(text_deinit) struct text label = {0};
    CLEANUP(text_deinit) struct text text = {0};
    append_process_label(&label, trace, model->process);
    text_format(&text, "In the last %s, no %s of %s finished.", in_words((double)stall).text,
                model->work.count ? "GPU work" : "range or call", text_chars(&label));
    struct waste waste = {.start = progress,
                          .duration = stall,
                          .rule = RULE_HANG,
                          .cost = stall,
                          .examined = capture_end(model) - start};
    TRY(describe_python(examination, progress, &waste, &text));
    describe_threads(model, open, open_count, &text);
    if (unfinished.count)
        describe_unfinished(trace, unfinished, &text);
    TRY(names_intern_text(trace->names, &label, &waste.subject));
    TRY(names_intern_text(trace->names, &text, &waste.evidence));
    return ARRAY_PUSH(&facts->wastes, waste);
}

struct error *find_hang(struct examination *examination)
{
    const struct model *model = examination->model;
    const struct trace *trace = model->trace;

    if (trace_event_count(trace, RECORDED_KINDS) == 0 ||
        (!trace_event_count(trace, UNENDED_KINDS) && !trace_property(trace, "keep_last").length))
        return NULL;
    CLEANUP(free_pointer) unended_list unended = {0};
    TRY(list_unended_of(model, &unended));
    return examine(examination, unended.count ? unended.items : &(struct unended){0},
                   unended.count);
}
