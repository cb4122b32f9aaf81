// Each sampler is a process, so that one that hangs or crashes harms nothing else.
#pragma once
#include "session/session.h"

// Starts those that are wanted and not running. It needs the session's lock, and a process that
// has only one thread.
void start_samplers(struct session *session);
