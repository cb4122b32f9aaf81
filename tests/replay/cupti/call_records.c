// Activity records of API calls, and the ids by which PyTorch joins them to its operators.
#include "internal.h"

#include <unistd.h>

enum {
    EXTERNAL_KINDS = 8,
    DEEPEST_EXTERNAL = 256
};

static atomic_bool is_left_out[DOMAIN_LIMIT][CALL_ID_LIMIT];
static _Thread_local struct external_stack {
    uint64_t ids[DEEPEST_EXTERNAL];
    size_t depth;
} external[EXTERNAL_KINDS];

static uint32_t kind_of(const struct call *call)
{
    return call->domain == DOMAIN_DRIVER ? KIND_DRIVER : KIND_RUNTIME;
}

void call_records_enter(struct call *call)
{
    if (call->nested || !activity_enabled(kind_of(call)) || is_left_out[call->domain][call->id])
        return;
    for (uint32_t kind = 0; kind < EXTERNAL_KINDS; kind++) {
        const struct external_stack *stack = &external[kind];
        if (!stack->depth)
            continue;
        union record record;
        record.external = (struct external_record){.kind = KIND_EXTERNAL_CORRELATION,
                                                   .external_kind = kind,
                                                   .external_id = stack->ids[stack->depth - 1],
                                                   .correlation = call->correlation};
        activity_submit(&record, sizeof record.external, WORK_DONE);
    }
    call->start = activity_timestamp();
}

void call_records_leave(const struct call *call)
{
    // Two system calls for each record would make other tools look slower than they are.
    static _Thread_local uint32_t pid;
    if (!call->start)
        return;
    if (!pid)
        pid = (uint32_t)getpid();
    union record record;
    record.call = (struct call_record){
        .kind = kind_of(call),
        .id = call->id,
        .start = call->start,
        .end = activity_timestamp(),
        .pid = pid,
        .thread = activity_thread_id(),
        .correlation = call->correlation,
        .result = (uint32_t)call->result,
    };
    activity_submit(&record, sizeof record.call, WORK_DONE);
}

static int choose(uint32_t domain, uint32_t id, uint8_t enable)
{
    if (id >= CALL_ID_LIMIT)
        return CUPTI_INVALID_PARAMETER;
    is_left_out[domain][id] = !enable;
    return CUPTI_OK;
}

int cuptiActivityEnableDriverApi(uint32_t id, uint8_t enable)
{
    int result = admit(__func__);
    return result ? result : choose(DOMAIN_DRIVER, id, enable);
}

int cuptiActivityEnableRuntimeApi(uint32_t id, uint8_t enable)
{
    int result = admit(__func__);
    return result ? result : choose(DOMAIN_RUNTIME, id, enable);
}

int cuptiActivityPushExternalCorrelationId(uint32_t kind, uint64_t id)
{
    if (kind >= EXTERNAL_KINDS || external[kind].depth == DEEPEST_EXTERNAL)
        return CUPTI_INVALID_PARAMETER;
    external[kind].ids[external[kind].depth++] = id;
    return CUPTI_OK;
}

int cuptiActivityPopExternalCorrelationId(uint32_t kind, uint64_t *id)
{
    if (kind >= EXTERNAL_KINDS || !external[kind].depth)
        return CUPTI_INVALID_PARAMETER;
    uint64_t last = external[kind].ids[--external[kind].depth];
    if (id)
        *id = last;
    return CUPTI_OK;
}
