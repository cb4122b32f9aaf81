// One run of the user's nsys, for a session. Its output goes to a file, never to the job's streams,
// and it and all that it starts carry a mark in their environment, by which they can be ended.
#pragma once
#include "base/deadline.h"
#include "session/members.h"

#define NSYS_MARK_VARIABLE "WARPLINE_NSYS_OF"
#define DEFAULT_NSYS_PATIENCE_NS (15 * SECONDS)

typedef ARRAY(const char *) word_list;

// Deinitialising a zeroed one does nothing.
struct nsys_call {
    struct session *session;
    int pid;
    int log;
    bool has_ended;
    int status; // As from wait().
};

// `words` follow the program's name.
MUST_CHECK struct error *nsys_call_start(struct nsys_call *call, struct session *session,
                                         const word_list *words);
void nsys_call_deinit(struct nsys_call *call); // Kills it, if it still runs.
bool nsys_call_has_ended(struct nsys_call *call);
// Waits while nsys shows signs of work, and tells of the wait. It gives up after `patience_ns`
// without any, after 120 times that in all, and on a blocked signal that asks to end.
MUST_CHECK struct error *nsys_call_wait(struct nsys_call *call, const char *what,
                                        int64_t patience_ns);
// The error `what`, with how nsys ended and what its output means.
RETURNS_ERROR PRINTF_LIKE(2) struct error *nsys_call_error(struct nsys_call *call,
                                                           const char *what_format, ...);
bool nsys_call_has_known_symptom(const struct nsys_call *call);

// Starts, waits, and fails unless nsys succeeds.
MUST_CHECK struct error *nsys_run(struct session *session, const word_list *words,
                                  int64_t patience_ns);

void find_nsys_processes(const struct session *session, member_list *processes);
// Waits until they have ended, or have been idle for a moment.
void await_nsys_quiet(const struct session *session, int64_t patience_ns);
void end_nsys_processes(const struct session *session);
