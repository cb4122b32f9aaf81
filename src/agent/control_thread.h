// The thread that switches sources on and off as the session asks. Only a process with such a
// source gets one: an extra thread changes how a process exits, and breaks unshare().
#pragma once
#include "spool/control.h"

enum followed_source {
    FOLLOW_PYTORCH,
    FOLLOW_CUDA,
    FOLLOWED_SOURCE_COUNT
};

struct follower {
    // Follows the session at once, on a thread of the job that has opened or closed a capture
    // range.
    void (*follow)(void);
    // The control thread's turn. Returns the time until it wants the next.
    int64_t (*step)(bool is_asked);
};

void control_thread_add(enum followed_source source, const struct follower *follower);
// Starts the thread, unless it runs, and returns once `start` would wait for it. A failure is
// reported as `what` not being recorded.
bool control_thread_start(const char *what);
// Calls each follower's `follow`.
void control_thread_follow_here(void);
// Asks for a whole turn, and waits for it with a deadline. Once that has been missed, nobody waits
// again until the thread has got that far.
void control_thread_catch_up(void);
// Waits for `done`, which a raise of `word` may announce. Returns false at the limit.
bool control_thread_await(bool (*done)(void), _Atomic uint32_t *word, int64_t limit_ns);
void control_thread_reset_after_fork(void);

// Starts a detached thread that takes no signals, and returns whether that has worked.
bool start_own_thread(void *(*work)(void *), void *context);
