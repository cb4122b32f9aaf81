#include "agent/pytorch/collections.h"

#include "agent/python/api.h"
#include "agent/pytorch/events.h"
#include "agent/session.h"

#include <string.h>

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
    if (is_recording(generation) && starts)
        record_torch_begin(generation, &(struct torch_event){.type = RECORD_COLLECTION,
                                                             .name = "garbage collection",
                                                             .sequence = -1});
    else if (is_recording(generation) && generation == open_generation)
        record_torch_end(generation, RECORD_COLLECTION);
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
