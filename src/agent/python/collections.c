#include "agent/python/collections.h"

#include "agent/nvtx/ranges.h"
#include "agent/nvtx/text.h"
#include "agent/python/api.h"
#include "agent/session.h"

#include <string.h>

static nvtx_handle domain;
static _Thread_local uint32_t open_generation;

// Its first argument is "start" or "stop".
static void *on_collection(void *self, void *const *arguments, size_t count, void *keywords)
{
    (void)self, (void)keywords;
    uint32_t generation = session_generation();
    const char *phase = count > 0 ? py.as_utf8(arguments[0]) : "";
    if (!phase)
        return NULL;
    bool starts = strcmp(phase, "start") == 0;
    if (is_recording(generation) && starts) {
        domain = domain ? domain : nvtx_register("Python");
        record_labelled(generation, RECORD_RICH_PUSH,
                        &(struct label){.text = "garbage collection", .domain = domain});
    } else if (is_recording(generation) && generation == open_generation) {
        record_pop(generation, domain);
    }
    open_generation = starts ? generation : 0;
    return py.build("");
}

void *collections_make_callback(void)
{
    static struct python_method method = {.name = "warpline_collection",
                                          .function = on_collection,
                                          .flags = PYTHON_FASTCALL_WITH_KEYWORDS};
    return py.new_function(&method, NULL, NULL);
}
