// What a recording command tells the user of the traces that it has packed.
#pragma once
#include "session/session.h"

// Says where each trace is and what it lacks, and makes its exports.
extern const struct session_listener telling_listener;

// For a trace that another process packed.
MUST_CHECK struct error *outcome_adopt(const struct session *session, const char *path);
void outcome_add(const char *path, bool wants_stats);
// Makes the plan's exports, but for the type that is there already.
void outcome_export(const struct capture_plan *plan, const char *path, const char *done_type);
size_t outcome_count(void);
void outcome_print_paths(void);
// Prints the tables that --stats asked for. They wait for this, since standard output is the job's.
void outcome_print_stats(void);
void outcome_note_incomplete(void);
// `status`, or a failure if it is 0, --strict holds, and something was not recorded.
int outcome_status(int status, bool is_strict);
