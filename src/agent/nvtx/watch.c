#include "agent/nvtx/watch.h"

#include "agent/nvtx/text.h"
#include "agent/session.h"
#include "agent/trigger.h"

#include <string.h>

// The push/pop range by which this thread holds the capture open.
static _Thread_local struct {
    nvtx_handle domain;
    size_t depth; // 0 outside it.
} held;

static bool is_trigger(const struct label *label)
{
    const struct agent_settings *settings = &session->settings;
    bool domain_fits = strcmp(settings->trigger_domain, "*") == 0 ||
                       (label->domain ? label->domain & HANDLE_IS_TRIGGER_DOMAIN
                                      : settings->trigger_domain[0] == '\0');
    return domain_fits && (label->text ? strcmp(label->text, settings->trigger_range) == 0
                                       : label->registered & HANDLE_IS_TRIGGER_RANGE);
}

void watch_push(const struct label *label)
{
    if (is_trigger(label) && trigger_enter(TRIGGER_NVTX)) {
        held.domain = label->domain;
        held.depth = 1;
    } else if (held.depth && held.domain == label->domain) {
        held.depth++;
    }
}

void watch_pop(nvtx_handle domain)
{
    if (held.depth && held.domain == domain && --held.depth == 0)
        trigger_leave(TRIGGER_NVTX);
}

uint64_t watch_start(const struct label *label)
{
    return is_trigger(label) && trigger_enter(TRIGGER_NVTX) ? WATCHED_RANGE_BIT : 0;
}

void watch_end(uint64_t id)
{
    if (id & WATCHED_RANGE_BIT)
        trigger_leave(TRIGGER_NVTX);
}
