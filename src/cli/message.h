// Messages for the user: one line each on standard error, prefixed "warpline:", with users' text
// made safe for a terminal. They are copied to WARPLINE_LOG, if that is set.
#pragma once
#include "base/error.h"
#include "trace/trace.h"

#include <limits.h>

enum {
    EXIT_USAGE = 2
};

// It is in the open so that a worker can be given a copy.
extern struct message_state {
    char only_log[PATH_MAX];
    uint64_t said[64]; // Hashes.
    size_t said_count;
} message_state;

PRINTF_LIKE(1) void say(const char *format, ...);
// Sends messages to this file alone, or with NULL, as usual again.
void say_only_to(const char *path);
// Prints and destroys `err`, and returns the exit status that it calls for. NULL gives 0.
int say_error(struct error *err);
// Prints the trace's warnings, and the losses that deserve one.
void say_trace_warnings(const struct trace *trace);
// Says it, unless this function has said the same before. say_trace_warnings() leaves those out
// too.
void say_once(const char *text);
