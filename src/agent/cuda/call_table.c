#include "agent/cuda/call_table.h"

#include "agent/cuda/library.h"
#include "spool/chunk.h"

#include <string.h>

struct chosen_call chosen_calls[2][CALL_IDS];

// The first part that a name contains decides.
static const struct {
    const char *part;
    enum call_purpose purpose;
} parts[] = {
    {"CaptureToCig", CALL_OTHER}, // These make no graph.
    {"BeginCapture", CALL_BEGINS_CAPTURE},
    {"EndCapture", CALL_ENDS_CAPTURE},
    {"Instantiate", CALL_INSTANTIATES},
    {"GraphExecUpdate", CALL_UPDATES_GRAPH},
    {"Synchronize", CALL_WAITS},
    {"WaitEvent", CALL_WAITS},
    {"EventRecord", CALL_OTHER},
    {"Launch", CALL_GIVES_WORK},
    {"Memcpy", CALL_GIVES_WORK},
    {"Memset", CALL_GIVES_WORK},
    {"Malloc", CALL_OTHER},
    {"Free", CALL_OTHER},
    {"MemAlloc", CALL_OTHER},
    {"HostAlloc", CALL_OTHER},
    {"HostRegister", CALL_OTHER},
    {"HostUnregister", CALL_OTHER},
    {"MemCreate", CALL_OTHER},
    {"MemRelease", CALL_OTHER},
    {"MemMap", CALL_OTHER},
    {"MemUnmap", CALL_OTHER},
    {"MemSetAccess", CALL_OTHER},
    {"ModuleLoad", CALL_OTHER},
    {"LibraryLoad", CALL_OTHER},
    {"cuLink", CALL_OTHER},
    {"CtxCreate", CALL_OTHER},
    {"PrimaryCtxRetain", CALL_OTHER},
    {"cudaFuncGetAttributes", CALL_OTHER}, // The first for a kernel loads its module.
};

static struct chosen_call classify(uint32_t domain, const char *name, enum call_purpose purpose)
{
    bool runs_kernel = (strstr(name, "LaunchKernel") || strstr(name, "LaunchCooperativeKernel")) &&
                       !strstr(name, "MultiDevice");
    // Such as cudaGraphAddMemcpyNode and cudaLaunchHostFunc.
    bool only_sounds_so =
        purpose == CALL_GIVES_WORK && (strstr(name, "Node") || strstr(name, "HostFunc"));
    return (struct chosen_call){
        .name = name,
        .flags = (domain == DOMAIN_DRIVER ? CALL_DRIVER : 0) | (runs_kernel ? CALL_RUNS_KERNEL : 0),
        .purpose = only_sounds_so ? CALL_OTHER : purpose,
    };
}

static void consider(uint32_t domain, uint32_t id)
{
    const char *name = NULL;
    if (cupti_open()->get_callback_name(domain, id, &name) != CUPTI_OK || !name)
        return;
    for (size_t i = 0; i < sizeof parts / sizeof parts[0]; i++) {
        if (strstr(name, parts[i].part)) {
            chosen_calls[domain - DOMAIN_DRIVER][id] = classify(domain, name, parts[i].purpose);
            return;
        }
    }
}

void calls_choose(void)
{
    static bool is_done;
    for (uint32_t domain = DOMAIN_DRIVER; domain <= DOMAIN_RUNTIME && !is_done; domain++)
        for (uint32_t id = 1; id < CALL_IDS; id++)
            consider(domain, id);
    is_done = true;
}
