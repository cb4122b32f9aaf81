// What `stop` and `recover` share. It needs the session's lock.
#pragma once
#include "cli/recording/options.h"

// Ends recording, and delivers each trace that nobody has been told of, as the options ask.
MUST_CHECK struct error *deliver_captures(const struct options *options, struct session *session);
