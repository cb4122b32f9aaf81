#include "read/session/pairing.h"

#include <stdlib.h>

enum {
    DEEPEST_CALL = 16
};

void pairing_deinit(struct pairing *pairing)
{
    free(pairing->default_stack.items);
    for (size_t i = 0; i < pairing->domain_stacks.count; i++)
        free(pairing->domain_stacks.items[i].items);
    free(pairing->domain_stacks.items);
    map_deinit(&pairing->stack_by_domain);
    free(pairing->calls.items);
    free(pairing->started.items);
    map_deinit(&pairing->started_by_id);
    free(pairing->stray_ends.items);
}

// Hands over all of `list` from `first` on.
static struct error *leave_unended(struct pairing *pairing, beginning_list *list, size_t first)
{
    if (list->count <= first)
        return NULL;
    pthread_mutex_lock(&pairing->reading->lock);
    struct error *err =
        ARRAY_APPEND(&pairing->reading->unended, &list->items[first], list->count - first);
    pthread_mutex_unlock(&pairing->reading->lock);
    list->count = first;
    return err;
}

static beginning_list *find_stack(struct pairing *pairing, name_id domain)
{
    if (!domain)
        return &pairing->default_stack;
    const uint64_t *index = map_find(&pairing->stack_by_domain, domain);
    return index ? &pairing->domain_stacks.items[*index] : NULL;
}

struct error *pairing_begin(struct pairing *pairing, const struct beginning *beginning)
{
    if (beginning->kind == EVENT_CUDA_CALL)
        return ARRAY_PUSH(&pairing->calls, *beginning);
    if (beginning->kind == EVENT_NVTX_STARTEND) {
        TRY(ARRAY_PUSH(&pairing->started, *beginning));
        return map_put(&pairing->started_by_id, beginning->id, pairing->started.count - 1);
    }
    beginning_list *stack = find_stack(pairing, beginning->domain);
    if (!stack) {
        size_t index = pairing->domain_stacks.count;
        TRY(ARRAY_PUSH(&pairing->domain_stacks, (beginning_list){0}));
        TRY(map_put(&pairing->stack_by_domain, beginning->domain, index));
        stack = &pairing->domain_stacks.items[index];
    }
    return ARRAY_PUSH(stack, *beginning);
}

struct error *pairing_pop(struct pairing *pairing, name_id domain, int64_t time)
{
    beginning_list *stack = find_stack(pairing, domain);
    pairing->ends_without_start += !stack || !stack->count;
    if (!stack || !stack->count)
        return NULL;
    const struct beginning *innermost = &stack->items[--stack->count];
    return add_span(pairing->gatherer, innermost->kind, innermost, time, 0);
}

struct error *pairing_end(struct pairing *pairing, struct stray_end end)
{
    const uint64_t *found = map_find(&pairing->started_by_id, end.id);
    if (!found || *found >= pairing->started.count)
        return ARRAY_PUSH(&pairing->stray_ends, end);
    size_t index = *found;
    struct beginning *slot = &pairing->started.items[index];
    TRY(add_span(pairing->gatherer, EVENT_NVTX_STARTEND, slot, end.time, end.thread));
    map_remove(&pairing->started_by_id, end.id);
    *slot = pairing->started.items[--pairing->started.count];
    return index < pairing->started.count ? map_put(&pairing->started_by_id, slot->id, index)
                                          : NULL;
}

struct error *pairing_return(struct pairing *pairing, uint32_t correlation, int64_t time,
                             int64_t result)
{
    beginning_list *calls = &pairing->calls;
    for (size_t depth = 1; depth <= calls->count && depth <= DEEPEST_CALL; depth++) {
        size_t index = calls->count - depth;
        if (calls->items[index].id != correlation)
            continue;
        TRY(leave_unended(pairing, calls, index + 1));
        const struct beginning *call = &calls->items[--calls->count];
        pairing->launches += call->call_flags & CALL_RUNS_KERNEL && result == 0;
        return add_span(pairing->gatherer, EVENT_CUDA_CALL, call, time, result);
    }
    pairing->ends_without_start++;
    return NULL;
}

struct error *pairing_break(struct pairing *pairing)
{
    TRY(leave_unended(pairing, &pairing->default_stack, 0));
    for (size_t i = 0; i < pairing->domain_stacks.count; i++)
        TRY(leave_unended(pairing, &pairing->domain_stacks.items[i], 0));
    return leave_unended(pairing, &pairing->calls, 0);
}

uint64_t pairing_forget(struct pairing *pairing)
{
    uint64_t count = pairing->default_stack.count + pairing->calls.count + pairing->started.count;
    pairing->default_stack.count = pairing->calls.count = pairing->started.count = 0;
    map_deinit(&pairing->started_by_id);
    for (size_t i = 0; i < pairing->domain_stacks.count; i++) {
        count += pairing->domain_stacks.items[i].count;
        pairing->domain_stacks.items[i].count = 0;
    }
    return count;
}

struct error *pairing_finish(struct pairing *pairing)
{
    struct reading *reading = pairing->reading;
    TRY(pairing_break(pairing));
    TRY(leave_unended(pairing, &pairing->started, 0));
    trace_count_loss(reading->trace, LOSS_END_WITHOUT_START, pairing->ends_without_start);
    if (!pairing->stray_ends.count)
        return NULL;
    pthread_mutex_lock(&reading->lock);
    struct error *err =
        ARRAY_APPEND(&reading->stray_ends, pairing->stray_ends.items, pairing->stray_ends.count);
    pthread_mutex_unlock(&reading->lock);
    return err;
}

struct error *pair_across_streams(struct reading *reading)
{
    CLEANUP(gatherer_deinit) struct gatherer gatherer = gatherer_of(reading);
    CLEANUP(map_deinit) struct map ends = {0};
    for (size_t i = 0; i < reading->stray_ends.count; i++) {
        // A forked child may end an id that it inherited. That does not end the parent's range.
        const struct stray_end *end = &reading->stray_ends.items[i];
        TRY(map_put(&ends, end->id ^ (uint64_t)end->process << 48, i));
    }
    size_t open_count = 0;
    for (size_t i = 0; i < reading->unended.count; i++) {
        const struct beginning *beginning = &reading->unended.items[i];
        const uint64_t *found =
            beginning->kind == EVENT_NVTX_STARTEND
                ? map_find(&ends, beginning->id ^ (uint64_t)beginning->process << 48)
                : NULL;
        if (!found) {
            trace_widen_span(reading->trace, beginning->start, beginning->start);
            reading->unended.items[open_count++] = *beginning;
            continue;
        }
        const struct stray_end *end = &reading->stray_ends.items[*found];
        TRY(add_span(&gatherer, EVENT_NVTX_STARTEND, beginning, end->time, end->thread));
    }
    size_t paired = reading->unended.count - open_count;
    if (reading->stray_ends.count > paired)
        trace_count_loss(reading->trace, LOSS_END_WITHOUT_START,
                         reading->stray_ends.count - paired);
    TRY(gatherer_flush(&gatherer));

    for (size_t i = 0; i < open_count; i++) {
        const struct beginning *open = &reading->unended.items[i];
        TRY(add_span(&gatherer, open->kind == EVENT_CUDA_CALL ? EVENT_OPEN_CALL : EVENT_OPEN_RANGE,
                     open, reading->trace->end, 0));
    }
    return gatherer_flush(&gatherer);
}
