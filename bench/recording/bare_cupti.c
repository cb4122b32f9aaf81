// The least that any tool pays: it subscribes to what the agent does, and discards it all.
#include "nvidia/cupti_abi.h"
#include "nvidia/cupti_search.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static void *library;

static void *find(const char *name)
{
    void *function = dlsym(library, name);
    if (!function)
        abort();
    return function;
}

#define CUPTI(member, name) ((__typeof__(((struct cupti_functions *)0)->member))find(name))

static void on_call(void *user, uint32_t domain, uint32_t id, const void *data)
{
    (void)user, (void)domain, (void)id, (void)data;
}

static void on_request(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *size = 64 << 10;
    *buffer = malloc(*size);
    *most_records = 0;
}

static void on_return(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    (void)context, (void)stream, (void)size, (void)used;
    free(buffer);
}

static uint64_t read_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

int InitializeInjection(void)
{
    char driver[32];
    char failure[320] = "cannot subscribe";
    void *subscriber;
    find_driver_version(driver, sizeof driver);
    struct cupti_places places = cupti_places_from_environment();
    library = open_cupti(&places, driver, failure, sizeof failure);
    if (!library || CUPTI(subscribe, "cuptiSubscribe")(&subscriber, on_call, NULL) != CUPTI_OK) {
        fprintf(stderr, "bare CUPTI: %s\n", failure);
        _Exit(1);
    }
    CUPTI(set_thread_id_type, "cuptiSetThreadIdType")(THREAD_IDS_OF_SYSTEM);
    CUPTI(register_clock, "cuptiActivityRegisterTimestampCallback")(read_clock);
    CUPTI(register_buffers, "cuptiActivityRegisterCallbacks")(on_request, on_return);
    for (uint32_t domain = DOMAIN_DRIVER; domain <= DOMAIN_RUNTIME; domain++) {
        for (uint32_t id = 1; id < 2048; id++) {
            const char *name = NULL;
            if (CUPTI(get_callback_name, "cuptiGetCallbackName")(domain, id, &name) == CUPTI_OK &&
                name && (strstr(name, "Launch") || strstr(name, "Synchronize")))
                CUPTI(enable_callback, "cuptiEnableCallback")(1, subscriber, domain, id);
        }
    }
    const int kinds[] = {KIND_CONCURRENT_KERNEL, KIND_MEMCPY, KIND_PEER_MEMCPY, KIND_MEMSET};
    for (size_t i = 0; i < sizeof kinds / sizeof kinds[0]; i++)
        CUPTI(enable, "cuptiActivityEnable")(kinds[i]);
    return 1;
}
