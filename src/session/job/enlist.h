// Making a job part of a session.
#pragma once
#include "base/own_files.h"
#include "session/job/job.h"

// Sets the variables that make the job load the agent.
MUST_CHECK struct error *enlist_environment(struct session *session, struct job *job);

// These two need the session's lock.
// Notes the command line, as the session's settings ask, and finds room for one more job.
MUST_CHECK struct error *enlist_entry(struct session *session, struct str command_words,
                                      struct job_entry **entry);
void enlist_process(struct session *session, struct job_entry *entry, int pid);

// Appends the words, each with its NUL.
void join_words(char *const *words, struct text *text);
