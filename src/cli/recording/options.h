// What the flags of a recording command ask for. Flags that were not given change nothing, so
// `start` and `stop` can lay theirs over those of `launch`.
#pragma once
#include "cli/flags.h"
#include "session/job/job.h"

struct options {
    const struct arguments *arguments;
    struct text new_session; // Names, with their placeholders filled in. Empty if not given.
    struct text old_session;
    int64_t delay_ns;
    int64_t answer_ns;
    bool waits_for_all;
    bool wants_nsys;
    int64_t nsys_patience_ns;
    struct text ignored;         // Lines: what the native engine lacks.
    struct text foreign_exports; // A list: the types that only nsys writes.
};

// Finds all wrong usage.
MUST_CHECK struct error *options_parse(struct options *options, const struct arguments *arguments);
void options_deinit(struct options *options);
// For the native engine: warns of each thing that it will ignore.
void options_warn_of_ignored(const struct options *options);
// NULL if neither --session nor --session-new was given.
const char *options_session_name(const struct options *options);

// After options_parse(), these fail only for lack of memory. The first two need the session's lock.
MUST_CHECK struct error *options_apply_to_session(const struct options *options,
                                                  struct session *session);
MUST_CHECK struct error *options_apply_to_plan(const struct options *options,
                                               struct capture_plan *plan);
MUST_CHECK struct error *options_apply_to_job(const struct options *options, struct job *job);
// Gives a plan that names no output this one, in the working folder. NULL is the usual one.
MUST_CHECK struct error *plan_default_output(struct capture_plan *plan, const char *name);
