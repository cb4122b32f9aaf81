#include "agent/pytorch/marks.h"

#include "agent/nvtx/ranges.h"
#include "agent/session.h"

#include <string.h>

static void report_loss(const char *text)
{
    AS_GUEST;
    session_report(EVERY_GENERATION, "--pytorch: %s", text);
}

// 0 while nothing records.
static uint32_t current_capture(void)
{
    uint32_t generation = session_generation();
    return is_recording(generation) ? generation : 0;
}

static uint64_t begin(uint32_t generation, const char *text)
{
    if (!generation || generation != session_generation())
        return 0;
    return record_labelled(generation, RECORD_START, &(struct label){.text = text});
}

static void end(uint32_t generation, uint64_t id)
{
    if (id && generation == session_generation())
        record_end(generation, id);
}

static void mark(const char *text)
{
    uint32_t generation = current_capture();
    if (generation)
        record_labelled(generation, RECORD_MARK, &(struct label){.text = text});
}

bool marks_install(const struct nvtx_segment *segment)
{
    // In the order of the class Recorder in _warpline_frameworks.py.
    const nvtx_function functions[] = {(nvtx_function)report_loss, (nvtx_function)current_capture,
                                       (nvtx_function)begin, (nvtx_function)end,
                                       (nvtx_function)mark};
    if (!session->settings.marks_pytorch ||
        segment->slot_count != sizeof functions / sizeof functions[0])
        return false;
    memcpy((void *)segment->slots, (const void *)functions, sizeof functions);
    return true;
}
