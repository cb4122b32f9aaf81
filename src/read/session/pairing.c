#include "read/session/pairing.h"

#include <stdlib.h>

struct pairing pairing_of(struct reading *reading, struct gatherer *gatherer)
{
    return (struct pairing){.reading = reading,
                            .gatherer = gatherer,
                            .nested = {.span_size = sizeof(struct beginning)},
                            .started = {.span_size = sizeof(struct beginning)}};
}

void pairing_deinit(struct pairing *pairing)
{
    open_spans_deinit(&pairing->nested);
    open_spans_deinit(&pairing->started);
    free(pairing->stray_ends.items);
}

static struct error *leave_unended(struct reading *reading, struct open_spans *open)
{
    struct error *err = NULL;
    size_t place = 0;
    pthread_mutex_lock(&reading->lock);
    for (const struct beginning *span = open_spans_next(open, &place); span && !err;
         span = open_spans_next(open, &place))
        err = span->is_repeat ? NULL : ARRAY_PUSH(&reading->unended, *span);
    pthread_mutex_unlock(&reading->lock);
    open_spans_clear(open);
    return err;
}

struct error *pairing_begin(struct pairing *pairing, uint64_t key,
                            const struct beginning *beginning)
{
    return open_spans_push(beginning->kind == EVENT_NVTX_STARTEND ? &pairing->started
                                                                  : &pairing->nested,
                           key, beginning);
}

struct error *pairing_pop(struct pairing *pairing, uint64_t key, int64_t time,
                          const struct details *more)
{
    struct beginning *innermost;
    TRY(open_spans_pop(&pairing->nested, key, (void **)&innermost));
    pairing->ends_without_start += !innermost;
    if (!innermost || innermost->is_repeat)
        return NULL;
    if (more && more->communicator)
        innermost->details = *more;
    return add_span(pairing->gatherer, innermost->kind, innermost, time, 0);
}

struct error *pairing_end(struct pairing *pairing, struct stray_end end)
{
    struct beginning *range;
    TRY(open_spans_pop(&pairing->started, end.id, (void **)&range));
    return range ? add_span(pairing->gatherer, EVENT_NVTX_STARTEND, range, end.time, end.thread)
                 : ARRAY_PUSH(&pairing->stray_ends, end);
}

struct error *pairing_return(struct pairing *pairing, uint32_t correlation, int64_t time,
                             int64_t result)
{
    struct beginning *call;
    TRY(open_spans_pop(&pairing->nested, nesting_key(NESTS_BY_CORRELATION, correlation),
                       (void **)&call));
    pairing->ends_without_start += !call;
    if (!call)
        return NULL;
    pairing->launches += call->call_flags & CALL_RUNS_KERNEL && result == 0;
    if ((uint64_t)result & CALL_ENDS_UNSEEN_CAPTURE)
        pairing->launches = 0;
    return add_span(pairing->gatherer, EVENT_CUDA_CALL, call, time,
                    result & ~(int64_t)(CALL_WAS_CAPTURED | CALL_ENDS_UNSEEN_CAPTURE));
}

struct error *pairing_break(struct pairing *pairing)
{
    return leave_unended(pairing->reading, &pairing->nested);
}

uint64_t pairing_forget(struct pairing *pairing)
{
    uint64_t count = pairing->nested.count + pairing->started.count;
    open_spans_clear(&pairing->nested);
    open_spans_clear(&pairing->started);
    return count;
}

struct error *pairing_finish(struct pairing *pairing)
{
    struct reading *reading = pairing->reading;
    TRY(pairing_break(pairing));
    TRY(leave_unended(reading, &pairing->started));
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
