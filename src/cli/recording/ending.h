// The steps that `stop` and `recover` share. Both need the session's lock.
#pragma once
#include "cli/recording/options.h"

// Ends recording, and delivers each trace that nobody has been told of, as the options ask.
MUST_CHECK struct error *deliver_captures(const struct options *options, struct session *session);
// Whether its jobs have all ended, and no keeper is left to remove it.
bool session_is_over(const struct session *session);
