#include "trace/merge.h"

#include <stdlib.h>

// How one trace's numbers read in another.
struct translation {
    const struct names *from;
    struct names *into;
    name_id *ids; // 0 until a name is first needed: one that nothing uses is not copied.
    int64_t first_process;
    int64_t shift;
    struct error *err;
};

static name_id translate(struct translation *to, name_id id)
{
    if (id && !to->ids[id] && !to->err)
        to->err = names_intern(to->into, names_text(to->from, id), &to->ids[id]);
    return to->ids[id];
}

static struct error *absorb_processes(struct trace *job, const struct trace *part,
                                      struct translation *to)
{
    for (size_t i = 0; i < part->processes.count; i++) {
        struct process process = part->processes.items[i];
        process.host = translate(to, process.host);
        process.name = translate(to, process.name);
        process.command = translate(to, process.command);
        int64_t index;
        TRY(trace_add_process(job, process, &index));
    }
    for (size_t i = 0; i < part->threads.count; i++) {
        struct thread thread = part->threads.items[i];
        thread.process += to->first_process;
        thread.name = translate(to, thread.name);
        TRY(trace_add_thread(job, thread));
    }
    for (size_t i = 0; i < part->devices.count; i++) {
        struct device device = part->devices.items[i];
        device.process += to->first_process;
        device.name = translate(to, device.name);
        device.uuid = translate(to, device.uuid);
        TRY(trace_add_device(job, device));
    }
    for (size_t i = 0; i < part->categories.count; i++) {
        struct category category = part->categories.items[i];
        category.process += to->first_process;
        category.domain = translate(to, category.domain);
        category.name = translate(to, category.name);
        TRY(trace_add_category(job, category));
    }
    return NULL;
}

static struct error *absorb_remarks(struct trace *job, const struct trace *part)
{
    for (size_t i = 0; i < part->properties.count; i++) {
        const char *key = names_text(part->names, part->properties.items[i].key).bytes;
        if (trace_property(job, key).length == 0)
            TRY(trace_set_property(job, key,
                                   names_text(part->names, part->properties.items[i].value)));
    }
    for (size_t i = 0; i < part->warnings.count; i++)
        TRY(trace_warn(job, "%s", names_text(part->names, part->warnings.items[i]).bytes));
    for (enum loss loss = 0; loss < LOSS_COUNT; loss++)
        trace_count_loss(job, loss, part->losses[loss]);
    return NULL;
}

static void add_to_column(struct batch *batch, enum field field, int64_t amount)
{
    int64_t *column = batch->columns[field];
    for (size_t row = 0; column && amount && row < batch->count; row++)
        column[row] = (int64_t)((uint64_t)column[row] + (uint64_t)amount);
}

static struct error *absorb_events(struct trace *job, struct trace *part, enum event_kind kind,
                                   struct translation *to)
{
    uint64_t only_counted = part->event_counts[kind];
    for (size_t i = 0; i < part->batches[kind].count; i++) {
        struct batch *batch = part->batches[kind].items[i];
        part->batches[kind].items[i] = NULL;
        FOR_EACH_BIT(field, batch->fields & NAME_FIELDS)
            for (size_t row = 0; row < batch->count; row++)
                batch->columns[field][row] = translate(to, (name_id)batch->columns[field][row]);
        add_to_column(batch, FIELD_PROCESS, to->first_process);
        add_to_column(batch, FIELD_START, to->shift);
        only_counted -= batch->count;
        TRY(trace_add_batch(job, batch));
    }
    part->batches[kind].count = 0;
    trace_count_events(job, kind, only_counted);
    job->summarised[kind] += part->summarised[kind];
    return NULL;
}

struct error *trace_absorb(struct trace *job, struct trace *part)
{
    CLEANUP(free_pointer) name_id *ids = calloc(names_count(part->names), sizeof *ids);
    if (!ids)
        return &error_no_memory;
    struct translation to = {part->names, job->names, ids, (int64_t)job->processes.count};
    bool too_far = job->origin_wall_ns && part->origin_wall_ns &&
                   __builtin_sub_overflow(part->origin_wall_ns, job->origin_wall_ns, &to.shift);
    if (part->start <= part->end) {
        int64_t start, end;
        if (too_far || __builtin_add_overflow(part->start, to.shift, &start) ||
            __builtin_add_overflow(part->end, to.shift, &end))
            return error_new("its clock is centuries from those of the other traces");
        trace_widen_span(job, start, end);
    }
    TRY(absorb_remarks(job, part));
    struct error *err = absorb_processes(job, part, &to);
    for (enum event_kind kind = 0; !err && kind < EVENT_KIND_COUNT; kind++)
        err = absorb_events(job, part, kind, &to);
    if (err)
        error_destroy(to.err);
    return err ? err : to.err;
}
