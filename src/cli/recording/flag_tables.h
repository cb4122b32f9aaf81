// The flags of the recording commands: warpline's own, and all the rest that nsys documents.
#pragma once
#include "cli/flags.h"

// A flag's `id`: what the native engine does about it.
enum flag_support {
    FLAG_NATIVE,
    FLAG_WARPLINE_ONLY,   // nsys does not know it.
    FLAG_NEEDLESS,        // Any value leaves nothing to do.
    FLAG_LACKING,         // It is ignored with a warning, unless it is "false" or "none".
    FLAG_LACKING_IF_FALSE // The same, unless it is "true".
};

extern const struct flag job_flags[]; // What must be set before the job starts.
extern const struct flag cycle_flags[];
extern const struct flag capture_flags[]; // When a capture begins and ends.
extern const struct flag output_flags[];  // Where it goes.
extern const struct flag other_nsys_flags[];

#define SESSION_FLAG                                                      \
    {                                                                     \
        .name = "session", .placeholder = "NAME",                         \
        .about = "The session; by default the job's own, or the only one" \
    }
#define SESSION_NEW_FLAG                                                            \
    {                                                                               \
        .name = "session-new", .placeholder = "NAME", .about = "Name a new session" \
    }
#define FULL_COMMAND_FLAG                                                                       \
    {                                                                                           \
        .name = "full-command", .value = VALUE_BOOLEAN,                                         \
        .about = "Keep command lines whole, with any secrets in them", .id = FLAG_WARPLINE_ONLY \
    }
#define KILL_FLAG                                                                              \
    {                                                                                          \
        .name = "kill", .placeholder = "SIGNAL",                                               \
        .about = "Send this to the job at the end: none (default), sigterm, sigkill, a number" \
    }
#define NSYS_TIMEOUT_FLAG                                                            \
    {                                                                                \
        .name = "nsys-timeout", .placeholder = "SECONDS",                            \
        .about = "How long nsys may take to start the job, or be idle (default 15)", \
        .id = FLAG_WARPLINE_ONLY                                                     \
    }
#define KEEP_FLAG                                                                            \
    {                                                                                        \
        .name = "keep", .placeholder = "SECONDS", .about = "Write only this much of the end" \
    }
