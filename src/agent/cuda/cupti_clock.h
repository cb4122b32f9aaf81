// Whose clock CUPTI's records are timed by. A process has one, and a profiler of the job's own
// registers its own without asking, so a change of clock also shows that such a tool has started.
// Only the control thread may call, but for the last two.
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum clock_owner {
    CLOCK_OF_CUPTI,
    CLOCK_OURS,
    CLOCK_OURS_UNSEEN, // This CUPTI's cuptiGetTimestamp() does not call the registered clock.
    CLOCK_OF_OTHER_TOOL,
};

// Looks for evidence of a change first.
enum clock_owner cupti_clock_find_owner(void);
void cupti_clock_note_other_tool(void);
// Registers ours, unless it is registered. A failure is reported for the capture `generation`.
bool cupti_clock_claim(uint32_t generation);
// Whether a thread of the job has seen the clock change since the last call.
bool cupti_clock_take_alarm(void);

// Comes before the job gives the GPU work. Returns true to the first caller after a change.
bool cupti_clock_has_just_changed(void);
void cupti_clock_stop_watching(void);
