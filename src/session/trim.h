// The flight recorder's forgetting. It needs the session's lock.
#pragma once
#include "session/session.h"

bool is_flight_recording(const struct session *session);
bool is_nearly_full(const struct session *session);
// Deletes the chunks that are too old, and then the oldest until there is room.
MUST_CHECK struct error *trim_session(struct session *session);
