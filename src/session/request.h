// What a command asks of a session. The command line knows what its flags mean, and this layer
// when they take effect. So a request is a few values, and functions that lay the flags over a plan
// or settings, changing only what was given.
#pragma once
#include "session/job/job.h"
#include "session/nsys/words.h"

struct session_settings {
    struct agent_settings agent;
    struct sampler_settings sampling;
    int64_t size_cap;    // 0 if none is given.
    const char *domains; // As typed; NULL if none are given.
};

struct session_request {
    const struct session_listener *listener;
    const char *new_name; // Of a session to make, or NULL.
    const char *old_name; // Of one to use, or NULL.
    const char *ignored;  // Lines: what was asked for, and the native engine lacks. May be NULL.
    const char *nsys_exports; // A list: the export types that only nsys writes. May be NULL.
    int64_t delay_ns;
    int64_t answer_ns;
    int64_t nsys_patience_ns;
    struct watch_settings watch;
    bool wants_nsys;
    bool waits_for_all;
    bool starts_later;
    bool is_cycled; // Another process takes its captures.
    bool is_strict;
    bool wants_stats;
    bool leaves_no_receipt;
    bool is_from_sidecar; // It comes from outside the job's container.
    // Whether these flags were given at all.
    bool names_output;
    bool names_kill;
    bool names_variables;
    bool names_keep_last;
    bool names_nvtx_trigger;

    // These fail only for lack of memory.
    const void *context;
    struct error *(*edit_plan)(const struct session_request *request, struct capture_plan *plan);
    struct error *(*edit_settings)(const struct session_request *request,
                                   struct session_settings *settings);
    struct error *(*edit_job)(const struct session_request *request, struct job *job);
    // `command` is nsys's: profile, launch, start, stop, cancel or shutdown.
    struct error *(*make_nsys_words)(const struct session_request *request, const char *command,
                                     const struct session *session, bool is_new_session,
                                     struct nsys_words *words);
};

const char *request_session_name(const struct session_request *request); // NULL if it names none.
// Makes an open session use the request's listener and deadlines.
void request_bind(const struct session_request *request, struct session *session);
// For the native engine: warns of each thing that it will ignore.
void request_warn_of_ignored(const struct session_request *request);
// It needs the session's lock.
MUST_CHECK struct error *request_apply_settings(const struct session_request *request,
                                                struct session *session);
// The request, laid over what the launch was given.
MUST_CHECK struct error *request_make_plan(const struct session_request *request,
                                           const struct session *session,
                                           struct capture_plan *plan);
