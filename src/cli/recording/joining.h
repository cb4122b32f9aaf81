// The steps that the recording commands share on their way into a session.
#pragma once
#include "cli/recording/options.h"

// Parses the options of a command that takes no operands, and opens the session that they name.
MUST_CHECK struct error *open_named_session(const struct arguments *arguments,
                                            struct options *options, struct session *session);
// For `profile` and `launch`. Nothing has been started if it fails.
MUST_CHECK struct error *prepare_job(const struct arguments *arguments, struct options *options,
                                     struct job *job);
// Opens the session that --session names, or else makes one. An open one is kept.
MUST_CHECK struct error *open_session_for_job(const struct options *options, const char *prefix,
                                              struct session *session);
// Gives the session the job's flags, and the job the session's variables. It needs the lock.
MUST_CHECK struct error *join_session(const struct options *options, struct session *session,
                                      struct job *job, struct str command_words,
                                      struct job_entry **entry);
// The options, laid over those of the launch.
MUST_CHECK struct error *make_plan(const struct options *options, const struct session *session,
                                   struct capture_plan *plan);
// Begins a capture by that plan. It needs the lock.
MUST_CHECK struct error *schedule_capture(const struct options *options, struct session *session);
// Says why the job goes unrecorded, and takes back what joining did.
void give_up_recording(struct error *err, const struct options *options, struct session *session,
                       struct job *job);
