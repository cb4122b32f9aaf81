// The flight recorder's forgetting. It needs the session's lock.
#pragma once
#include "base/deadline.h"
#include "base/map.h"
#include "read/session/progress.h"
#include "session/sweep.h"

#define LONGEST_TRIM_PAUSE_NS (5 * SECONDS)

// What one trim leaves for the next. A zeroed one is ready.
struct trimming {
    struct deadline next;
    uint32_t generation;
    struct progress progress;
    struct map alive_ns; // From a process's token to when it was last seen to live.
    struct map ended;    // From a token to whether its process had ended at the last trim.
    struct sweep sweep;
};

void trimming_deinit(struct trimming *trimming);

bool is_flight_recording(const struct session *session);
bool is_nearly_full(const struct session *session);
// Deletes the chunks that are too old, and then the oldest until there is room.
MUST_CHECK struct error *trim_session(struct session *session, struct trimming *trimming);
