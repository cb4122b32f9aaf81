// Carries out a session's plan while its job runs: delays, durations and capture ranges.
#pragma once
#include "session/session.h"

struct conductor {
    struct session *session;
    atomic_bool is_dismissed;
};

// Returns once it is dismissed, or the session is removed.
void conductor_run(struct conductor *conductor);
void conductor_dismiss(struct conductor *conductor); // From another thread.

// After the job: ends and packs all captures, and says so if a planned one never began.
// It needs the session's lock.
MUST_CHECK struct error *conclude_captures(struct session *session);
// Says what the job's processes have reported of the capture that is on, or of the next.
// Returns whether there was anything.
bool say_present_problems(const struct session *session);
