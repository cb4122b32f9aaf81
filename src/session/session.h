// A session: a private folder with a control file, which this process has open and mapped.
// Closing a zeroed one does nothing.
#pragma once
#include "base/array.h"
#include "base/text.h"
#include "session/watch/settings.h"
#include "spool/session_state.h"
#include "trace/trace.h"

#define SESSION_NAME_VARIABLE "WARPLINE_SESSION"
#define DEFAULT_ANSWER_NS (10 * SECONDS)

// A trace that this process has written or claimed, and what is still to be made of it.
struct finished_trace {
    char *path;
    char exports[sizeof((struct capture_plan *)0)->exports];
    bool overwrite;
    bool wants_stats;
    bool is_nsys_report;
};

// How this layer tells the user what happens. Each may be called on the scheduler's thread.
struct session_listener {
    PRINTF_LIKE(1) void (*say)(const char *format, ...);
    void (*say_problem)(const char *text); // Unless it has been said. May be NULL.
    void (*note_incomplete)(void);         // Something that was asked for is not recorded.
    // Says where a trace is and what it lacks, and returns whether it lacks anything. `trace` has
    // counts and warnings, and no events. It is called in the worker that packs.
    bool (*describe)(const char *path, const struct trace *trace);
    // Called once the session's lock is free again, since exports take long.
    void (*deliver)(const struct finished_trace *trace);
    // What these functions remember, which a worker gets a copy of. It holds no pointers.
    void *state;
    size_t state_size;
};

struct session {
    struct text path;
    const char *name; // The end of the path.
    int folder;
    int control_descriptor;
    struct control *control;
    struct session_state *state;
    const struct session_listener *listener;
    int64_t answer_ns; // How long a process may take to follow a start or stop.
    int64_t nsys_patience_ns;
    struct watch_settings watch;
    // Where a trace goes that cannot be written in its place. NULL keeps it in the session.
    const char *fallback_folder;
    // May be NULL. It fails if a snapshot may not be written to `output`, which is a pattern.
    struct error *(*check_snapshot_room)(const void *context, const char *output);
    const void *room_context;
    ARRAY(struct finished_trace) undelivered;
    size_t finished_count; // Of the traces that this process has written or claimed.
};

// Fails with ERROR_EXISTS if the name is taken. The listener is set afterwards, as on opening.
MUST_CHECK struct error *session_create(struct session *session, const char *name);
// Fails with ERROR_NOT_FOUND if there is none.
MUST_CHECK struct error *session_open(struct session *session, const char *path);
void session_close(struct session *session);

// Fails with ERROR_NOT_FOUND if the session has been removed meanwhile.
MUST_CHECK struct error *session_lock(struct session *session);
void session_unlock(struct session **session); // Then delivers the traces that were finished.
// Holds the lock to the end of the scope, or returns the error.
#define LOCK_SESSION(locked)   \
    TRY(session_lock(locked)); \
    CLEANUP(session_unlock) __attribute__((unused)) struct session *locked_session = (locked)

// These need the lock. After the first two, the job may run on, and records nothing more.
void session_remove(struct session *session);
void session_keep_as_receipt(struct session *session); // For `stop` or `recover` to claim.
MUST_CHECK struct error *session_rename(struct session *session, const char *name);
// Adds a warning to the next trace.
PRINTF_LIKE(2) void session_warn(struct session *session, const char *format, ...);

// Says and destroys `err`, which may be NULL, as the cause of something that was not recorded.
void session_report(const struct session *session, struct error *err);

// Shows other PID namespaces, for as long as this process lives, that someone minds the session.
void session_attend(struct session *session);
bool session_is_from_this_boot(const struct session *session);
bool session_has_live(const struct session *session, struct process_identity process);
// Whether a job, or the `profile` that runs it, is alive.
bool session_has_live_job(const struct session *session);
bool session_has_live_keeper(const struct session *session);
// Whether its jobs have all ended, and no keeper is left to remove it.
bool session_is_over(const struct session *session);

static inline bool session_is_recording(const struct session *session)
{
    return is_recording(control_state(session->control).generation);
}
