// --every: a process beside the job, which takes a short capture in each period and hands it to the
// history. It uses the transitions that `start` and `stop` do, and ends with the session.
#pragma once
#include "cli/recording/commands.h"
#include "session/worker.h"

// Checks the flags of --every. Without it, it only refuses those that need it.
MUST_CHECK struct error *cycle_check(const struct arguments *arguments);
// Starts that process for a session, which need not exist yet.
MUST_CHECK struct error *cycle_start(const struct arguments *arguments, const char *session_name);

extern const struct worker_task history_task;
