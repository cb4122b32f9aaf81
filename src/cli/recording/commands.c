// Kept apart from what they run, since `remote` needs their flags on every system.
#include "cli/recording/commands.h"

#include "cli/recording/flag_tables.h"

static const struct flag profile_flags[] = {SESSION_NEW_FLAG, {0}};

const struct command profile_command = {
    .name = "profile",
    .operands = "[--] PROGRAM [ARGUMENT...]",
    .about = "Run a program and record it",
    .flags = {output_flags, job_flags, capture_flags, cycle_flags, profile_flags, other_nsys_flags},
    .runs_job = true,
    .run = LINUX_ONLY(run_profile_command),
};

static const struct flag launch_flags[] = {
    SESSION_NEW_FLAG,
    {.name = "session", .placeholder = "NAME", .about = "Join this session, or make it"},
    {0},
};

const struct command launch_command = {
    .name = "launch",
    .operands = "[--] PROGRAM [ARGUMENT...]",
    .about = "Become a program, ready for `start` but not recording",
    .flags = {launch_flags, job_flags, capture_flags, cycle_flags, output_flags, other_nsys_flags},
    .runs_job = true,
    .run = LINUX_ONLY(run_launch_command),
};

static const struct flag start_flags[] = {
    SESSION_FLAG,
    SESSION_NEW_FLAG,
    {.name = "at",
     .placeholder = "TIME",
     .about = "Wait for this moment: 14:30:00, ISO 8601 or Unix time",
     .id = FLAG_WARPLINE_ONLY},
    {0},
};

const struct command start_command = {
    .name = "start",
    .operands = "",
    .about = "Begin recording, and return once every process records",
    .flags = {start_flags, output_flags, capture_flags, cycle_flags, job_flags, other_nsys_flags},
    .run = LINUX_ONLY(run_start_command),
};

static const struct flag stop_flags[] = {
    SESSION_FLAG,
    KEEP_FLAG,
    {.name = "defer-report", .value = VALUE_BOOLEAN, .id = FLAG_LACKING},
    {0},
};

const struct command stop_command = {
    .name = "stop",
    .operands = "",
    .about = "End recording, write the trace and print its path; the job runs on",
    .flags = {stop_flags, output_flags},
    .run = LINUX_ONLY(run_stop_command),
};

static const struct flag snapshot_flags[] = {SESSION_FLAG, KEEP_FLAG, {0}};

const struct command snapshot_command = {
    .name = "snapshot",
    .operands = "",
    .about = "Write what a session has so far, and print its path; recording goes on",
    .flags = {snapshot_flags, output_flags},
    .run = LINUX_ONLY(run_snapshot_command),
};

static const struct flag cancel_flags[] = {SESSION_FLAG, NSYS_TIMEOUT_FLAG, {0}};

const struct command cancel_command = {
    .name = "cancel",
    .operands = "",
    .about = "End recording and throw the capture away; the job runs on",
    .flags = {cancel_flags},
    .run = LINUX_ONLY(run_cancel_command),
};

static const struct flag shutdown_flags[] = {SESSION_FLAG, KILL_FLAG, NSYS_TIMEOUT_FLAG, {0}};

const struct command shutdown_command = {
    .name = "shutdown",
    .operands = "",
    .about = "End a session, and any capture with it",
    .flags = {shutdown_flags},
    .run = LINUX_ONLY(run_shutdown_command),
};

static const struct flag sessions_flags[] = {
    {.name = "show-header",
     .letter = 'p',
     .value = VALUE_BOOLEAN,
     .about = "With false, leave out the first line"},
    {.name = "output-format",
     .letter = 'f',
     .placeholder = "plain|json",
     .about = "How to print the list"},
    {.name = "json", .value = VALUE_NONE},
    {0},
};

const struct command sessions_command = {
    .name = "sessions",
    .operands = "list",
    .about = "List the sessions",
    .flags = {sessions_flags},
    .run = LINUX_ONLY(run_sessions_command),
};

static const struct flag status_flags[] = {
    SESSION_FLAG,
    {.name = "json", .value = VALUE_NONE, .about = "Print one JSON object"},
    {.name = "environment",
     .letter = 'e',
     .value = VALUE_NONE,
     .about = "Check the machine, as `warpline doctor` does"},
    {.name = "network", .letter = 'n', .value = VALUE_NONE, .id = FLAG_LACKING},
    {.name = "all", .value = VALUE_NONE},
    {0},
};

const struct command status_command = {
    .name = "status",
    .operands = "",
    .about = "Show a session's state",
    .flags = {status_flags},
    .run = LINUX_ONLY(run_status_command),
};

static const struct flag recover_flags[] = {{.name = "session"}, {0}};

const struct command recover_command = {
    .name = "recover",
    .operands = "[SESSION]",
    .about = "Pack what killed sessions left behind, and print the paths",
    .flags = {output_flags, recover_flags},
    .run = LINUX_ONLY(run_recover_command),
};

static const struct flag adopt_flags[] = {
    {.name = "pid",
     .placeholder = "PID",
     .about = "The process, which has not yet used CUDA or NVTX"},
    SESSION_NEW_FLAG,
    {.name = "session", .placeholder = "NAME", .about = "Join this session, or make it"},
    {0},
};

const struct command adopt_command = {
    .name = "adopt",
    .operands = "",
    .about = "Give a running process a session, and print the variables that it must set",
    .flags = {adopt_flags, job_flags, capture_flags, output_flags, other_nsys_flags},
    .run = LINUX_ONLY(run_adopt_command),
};

static const struct flag stacks_flags[] = {
    {.name = "pid", .placeholder = "PID", .about = "One process, in place of a session"},
    SESSION_FLAG,
    {.name = "native", .value = VALUE_NONE, .about = "Add the native calls of waiting threads"},
    {.name = "json", .value = VALUE_NONE, .about = "Print one JSON object"},
    {0},
};

const struct command stacks_command = {
    .name = "stacks",
    .operands = "",
    .about = "Show where every Python thread is now, with like stacks grouped",
    .flags = {stacks_flags},
    .run = LINUX_ONLY(run_stacks_command),
};

static const struct flag attach_flags[] = {
    {.name = "pid", .placeholder = "PID", .about = "The process, with its descendants"},
    {.name = "duration",
     .letter = 'd',
     .placeholder = "SECONDS",
     .about = "For how long; by default until Ctrl-C"},
    {.name = "sample",
     .letter = 's',
     .placeholder = "cpu|none",
     .about = "Sample CPU stacks (default cpu)"},
    {.name = "sampling-frequency", .placeholder = "HERTZ", .about = "How often (default 1000)"},
    {.name = "python-sampling",
     .value = VALUE_BOOLEAN,
     .about = "Sample Python's stacks (default true)"},
    FULL_COMMAND_FLAG,
    {.name = "python-sampling-frequency",
     .placeholder = "HERTZ",
     .about = "How often (default 100)"},
    {.name = "gpu-metrics-devices",
     .placeholder = "LIST",
     .about = "Sample these GPUs (default all, where there is a driver)"},
    {0},
};

const struct command attach_command = {
    .name = "attach",
    .operands = "",
    .about = "Sample a process that was not started under warpline, and print the trace's path",
    .flags = {attach_flags, output_flags},
    .run = LINUX_ONLY(run_attach_command),
};

const struct command *const recording_commands[] = {
    &profile_command,
    &launch_command,
    &start_command,
    &stop_command,
    &snapshot_command,
    &cancel_command,
    &shutdown_command,
    &sessions_command,
    &status_command,
    &recover_command,
    &stacks_command,
    &attach_command,
    &adopt_command,
#ifndef WARPLINE_NO_RECORDING
    &shim_command,
    &trampoline_command,
    &work_command,
    &cycle_command,
#endif
    NULL,
};
