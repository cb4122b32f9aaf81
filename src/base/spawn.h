// The one way in which warpline starts a program for its own use. The user's job starts otherwise
// (session/job/job.h), since it must inherit everything.
//
// The program starts with no signal blocked or ignored, unless it is asked for here. Nothing but
// system calls runs between fork and exec, so any thread may call.
#pragma once
#include "base/deadline.h"
#include "base/error.h"

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>

enum {
    NULL_STREAM = -1 // /dev/null
};

enum spawn_group {
    IN_CALLERS_GROUP, // It gets the terminal, and Ctrl-C.
    IN_OWN_GROUP,
    IN_OWN_SESSION,
};

struct spawn {
    const char *file;             // NULL for words[0]. Without a slash, it is looked for on PATH.
    const char *const *words;     // These lists end in NULL.
    const char *const *variables; // NAME=value to set, or NAME to unset. May be NULL.
    const int *streams;           // Input, output and errors. NULL leaves it the caller's.
    // Descriptors that it inherits though they would close at exec, and the reverse.
    const int *kept;
    size_t kept_count;
    const int *closed;
    size_t closed_count;
    enum spawn_group group;
    const sigset_t *ignored; // May be NULL.
    bool shares_signals;     // It blocks and ignores what the calling thread does.
    int orphan_signal;       // What it gets when the calling thread ends; 0 for nothing.
};

// Fails if the file cannot be run. The caller reaps the child.
MUST_CHECK struct error *spawn_program(const struct spawn *spawn, int *child);
// As waitpid(): returns 0 if the child still runs at the deadline.
int child_wait(int child, struct deadline deadline, int *status);
// Kills a child process and reaps it, waiting a second at most.
void child_kill(int child);
