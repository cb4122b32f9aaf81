// CUPTI's kinds of activity and its buffer callbacks. A process has one set of each, and
// a profiler of the job's own takes them without asking, so the agent must notice.
// Only the control thread may call. Each failure is reported for the capture `generation`.
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum other_tool {
    TOOL_NONE,
    TOOL_STOPPED, // The clock and the buffer callbacks are still its.
    TOOL_RUNNING,
    TOOL_MAY_BE_RUNNING, // It has started, and this CUPTI does not list the enabled kinds.
};

enum other_tool kinds_find_other_tool(void);
bool kinds_can_be_listed(void);

// Takes the clock and the buffers. `at_load` is true inside InitializeInjection(), and never after.
bool kinds_claim(uint32_t generation, bool at_load);
// `with_calls` records calls as activity too, which slows every call down.
bool kinds_start(uint32_t generation, bool with_calls);
void kinds_stop(void);
// Leaves the kinds on, since another tool now counts on them.
void kinds_abandon(void);
// Switches off whatever is left on, once no other tool needs it.
void kinds_release(void);
// Whether whole graphs are traced. That must never be switched, so CUPTI is then held for good.
bool kinds_trace_graphs(void);
bool kinds_were_ever_on(void);
