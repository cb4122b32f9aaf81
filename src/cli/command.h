// A command is data: main.c parses its flags, prints its help and calls it.
#pragma once
#include "cli/flags.h"

struct command {
    const char *name;
    const char *operands; // In the help: "TRACE...".
    const char *about;
    const struct flag *flags[8]; // Tables, so that commands can share some. The last is NULL.
    bool runs_job;               // Its operands are another program's command line.
    bool is_internal;            // The overview leaves it out.
    int (*run)(const struct arguments *arguments); // Returns the exit status.
    void (*print_more_help)(void);                 // May be NULL.
};

// For `run`. A build that cannot record still knows these commands, to send them elsewhere.
#ifdef WARPLINE_NO_RECORDING
#define LINUX_ONLY(run) refuse_to_record
int refuse_to_record(const struct arguments *arguments);
#else
#define LINUX_ONLY(run) run
#endif

// Each list ends in NULL.
extern const struct command *const recording_commands[];
extern const struct command *const reading_commands[];
extern const struct command *const doctor_commands[];
extern const struct command *const remote_commands[];

MUST_CHECK struct error *find_command(const char *name, const struct command **out);
