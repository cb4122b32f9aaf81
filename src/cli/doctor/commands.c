// Kept apart from what it runs, since `remote` needs its flags on every system.
#include "cli/doctor/doctor.h"

static const struct flag doctor_flags[] = {
    {"json", 0, VALUE_NONE, NULL, "Print an array of check, status, detail and fix"},
    {"bundle", 0, VALUE_REQUIRED, "FILE", "Also write a file for a bug report, with no secrets"},
    {"force-overwrite", 'f', VALUE_BOOLEAN, NULL, "Replace that file if it exists"},
    {"timeout", 0, VALUE_REQUIRED, "SECONDS", "How long the checks may take (default 4)"},
    {0},
};

static const struct command doctor_command = {
    .name = "doctor",
    .operands = "",
    .about = "Check this machine, and say what will work here",
    .flags = {doctor_flags},
    .run = LINUX_ONLY(run_doctor),
};

const struct command *const doctor_commands[] = {
    &doctor_command,
#ifndef WARPLINE_NO_RECORDING
    &tiny_job_command,
#endif
    NULL,
};
