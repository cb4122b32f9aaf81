#include "driver.h"
#include "util.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const struct standin *standin;
static void *cupti;
bool threads_lack_context;
static _Thread_local bool has_context;

void driver_load_cupti(int major)
{
    if (driver_adopt_cupti() == major)
        return;
    char folder[PATH_MAX] = "";
    if (readlink("/proc/self/exe", folder, sizeof folder - 1) < 0)
        die("cannot find this program's folder");
    *strrchr(folder, '/') = '\0';
    char path[PATH_MAX + 64];
    snprintf(path, sizeof path, "%s/standin/libcupti.so.%d", folder, major);
    cupti = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!cupti)
        die("%s", dlerror());
    standin = driver_cupti_symbol("cupti_standin");
}

int driver_adopt_cupti(void)
{
    for (int major = 13; major >= 12; major--) {
        cupti = dlopen(major == 13 ? "libcupti.so.13" : "libcupti.so.12", RTLD_NOW | RTLD_NOLOAD);
        standin = cupti ? dlsym(cupti, "cupti_standin") : NULL;
        if (standin)
            return major;
    }
    return 0;
}

void *driver_cupti_symbol(const char *name)
{
    void *symbol = cupti ? dlsym(cupti, name) : NULL;
    if (!symbol)
        die("the stand-in CUPTI is not loaded, or lacks %s", name);
    return symbol;
}

void driver_inject(void)
{
    if (standin)
        standin->set_phase(PHASE_INJECTING);
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *library = path && *path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    int (*initialize)(void) = library ? (int (*)(void))dlsym(library, "InitializeInjection") : NULL;
    if (initialize)
        initialize();
}

void driver_ready(void)
{
    if (standin)
        standin->set_phase(PHASE_RUNNING);
}

void api_enter(struct api_call *call, uint32_t domain, uint32_t id, uint32_t correlation,
               const char *symbol)
{
#define INNER_CALL(name, suffix, id, inner) [id] = ID_##inner,
    static const uint16_t inner_calls[CALL_ID_LIMIT] = {RUNTIME_CALLS(INNER_CALL)};

    call->outer =
        (struct call){.domain = domain, .id = id, .correlation = correlation, .symbol = symbol};
    call->inner = call->outer;
    call->outer.lacks_context = domain == DOMAIN_RUNTIME && threads_lack_context && !has_context;
    has_context = true;
    call->inner.domain = DOMAIN_DRIVER;
    call->inner.id = domain == DOMAIN_RUNTIME ? inner_calls[id] : 0;
    call->inner.nested = true;
    if (!standin)
        return;
    standin->enter(&call->outer);
    if (call->inner.id)
        standin->enter(&call->inner);
}

void api_leave_inner(struct api_call *call)
{
    if (standin && call->inner.id)
        standin->leave(&call->inner);
    call->inner.id = 0;
}

void api_leave(struct api_call *call, int result)
{
    api_leave_inner(call);
    call->outer.result = result;
    if (standin)
        standin->leave(&call->outer);
}
