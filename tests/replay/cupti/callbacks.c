// CUPTI's callback API: one subscriber, told of the entry and exit of the calls it has enabled.
#include "calls.h"
#include "internal.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_NAME = 96
};

struct subscriber {
    call_callback *callback;
    void *user;
    atomic_bool enabled[DOMAIN_RESOURCE + 1][CALL_ID_LIMIT];
    struct subscriber *older;
};

static _Atomic(struct subscriber *) current;
// A launching thread may still be reading a former subscriber, so none is ever freed.
static _Atomic(struct subscriber *) former;

static struct {
    const char *full;
    char plain[MAX_NAME];
} names[DOMAIN_LIMIT][CALL_ID_LIMIT];

void callbacks_name(uint32_t domain, uint32_t id, const char *name)
{
    char *plain = names[domain][id].plain;
    names[domain][id].full = name;
    snprintf(plain, MAX_NAME, "%s", name);
    // A callback's functionName lacks the runtime's version suffix.
    char *suffix = strrchr(plain, '_');
    if (domain == DOMAIN_RUNTIME && suffix && suffix[1] == 'v')
        *suffix = '\0';
}

__attribute__((constructor)) static void name_known_calls(void)
{
#define NAME_DRIVER(name, id) callbacks_name(DOMAIN_DRIVER, id, #name);
#define NAME_RUNTIME(name, suffix, id, inner) \
    callbacks_name(DOMAIN_RUNTIME, id, #name "_v" #suffix);
    DRIVER_CALLS(NAME_DRIVER)
    RUNTIME_CALLS(NAME_RUNTIME)
}

static bool valid_callback(uint32_t domain, uint32_t id)
{
    return domain > 0 && domain <= DOMAIN_RESOURCE && id > 0 && id < CALL_ID_LIMIT;
}

int cuptiGetCallbackName(uint32_t domain, uint32_t id, const char **name)
{
    int result = admit(__func__);
    if (result)
        return result;
    if (!name || !valid_callback(domain, id) || domain >= DOMAIN_LIMIT || !names[domain][id].full)
        return CUPTI_INVALID_PARAMETER;
    *name = names[domain][id].full;
    return CUPTI_OK;
}

int cuptiSubscribe(void **handle, call_callback *callback, void *user)
{
    int result = admit(__func__);
    if (result)
        return result;
    if (!handle || !callback)
        return CUPTI_INVALID_PARAMETER;
    static atomic_flag once = ATOMIC_FLAG_INIT;
    add_exit_handler(&once);
    struct subscriber *subscriber = calloc(1, sizeof *subscriber);
    if (!subscriber)
        abort();
    subscriber->callback = callback;
    subscriber->user = user;
    struct subscriber *none = NULL;
    if (!atomic_compare_exchange_strong(&current, &none, subscriber)) {
        free(subscriber);
        return CUPTI_MULTIPLE_SUBSCRIBERS;
    }
    *handle = subscriber;
    return CUPTI_OK;
}

int cuptiUnsubscribe(void *handle)
{
    int result = admit(__func__);
    if (result)
        return result;
    struct subscriber *subscriber = handle;
    if (!subscriber || !atomic_compare_exchange_strong(&current, &subscriber, NULL))
        return CUPTI_INVALID_PARAMETER;
    subscriber->older = atomic_exchange(&former, subscriber);
    return CUPTI_OK;
}

int cuptiEnableCallback(uint32_t enable, void *handle, uint32_t domain, uint32_t id)
{
    int result = admit(__func__);
    if (result)
        return result;
    struct subscriber *subscriber = handle;
    if (!subscriber || subscriber != current || !valid_callback(domain, id))
        return CUPTI_INVALID_PARAMETER;
    subscriber->enabled[domain][id] = enable != 0;
    return CUPTI_OK;
}

int cuptiEnableDomain(uint32_t enable, void *handle, uint32_t domain)
{
    int result = admit(__func__);
    if (result)
        return result;
    struct subscriber *subscriber = handle;
    if (!subscriber || subscriber != current || !valid_callback(domain, 1))
        return CUPTI_INVALID_PARAMETER;
    for (uint32_t id = 1; id < CALL_ID_LIMIT; id++)
        subscriber->enabled[domain][id] = enable != 0;
    return CUPTI_OK;
}

// Each site is decided alone, so switching in mid-call gives an entry or an exit with no partner.
static void notify(struct call *call, uint32_t site)
{
    static const uint64_t params[32];
    static char context;
    struct subscriber *subscriber = current;
    if (!subscriber || !subscriber->enabled[call->domain][call->id])
        return;
    struct callback_data data = {
        .site = site,
        .function_name = names[call->domain][call->id].plain,
        .function_params = call->parameters ? call->parameters : params,
        .return_value = site == SITE_EXIT ? &call->result : NULL,
        // Only a kernel launch defines this field. Anywhere else, reading it must crash.
        .symbol_name = call->symbol ? call->symbol : (const char *)8,
        .context = &context,
        .context_uid = 1,
        .correlation_data = &call->correlation_data,
        .correlation = call->correlation,
    };
    if (!call->symbol && strstr(data.function_name, "Launch"))
        data.symbol_name = NULL;
    if (call->lacks_context && site == SITE_ENTER) {
        data.context = NULL;
        data.symbol_name = (const char *)8;
    }
    subscriber->callback(subscriber->user, call->domain, call->id, &data);
}

void callbacks_enter(struct call *call)
{
    notify(call, SITE_ENTER);
    call_records_enter(call);
}

void callbacks_leave(struct call *call)
{
    call_records_leave(call);
    notify(call, SITE_EXIT);
}

void callbacks_add_node(void *graph, uint32_t kind)
{
    struct subscriber *subscriber = current;
    if (!subscriber || !subscriber->enabled[DOMAIN_RESOURCE][NODE_CREATED])
        return;
    // The driver numbers kernels 0, copies 1 and memsets 2, as CUPTI does the last two.
    struct graph_data node = {.graph = graph, .node_type = kind == KIND_KERNEL ? 0 : kind};
    subscriber->callback(subscriber->user, DOMAIN_RESOURCE, NODE_CREATED,
                         &(struct resource_data){.descriptor = &node});
}

void callbacks_state(struct standin_state *out)
{
    struct subscriber *subscriber = current;
    out->subscribed = subscriber != NULL;
    for (uint32_t domain = 1; subscriber && domain < DOMAIN_LIMIT; domain++)
        for (uint32_t id = 1; id < CALL_ID_LIMIT; id++)
            out->callbacks += subscriber->enabled[domain][id];
}
