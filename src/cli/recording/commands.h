#pragma once
#include "cli/command.h"

extern const struct command profile_command;
extern const struct command launch_command;
extern const struct command adopt_command;
extern const struct command attach_command;
extern const struct command stacks_command;
extern const struct command start_command;
extern const struct command stop_command;
extern const struct command snapshot_command;
extern const struct command cancel_command;
extern const struct command shutdown_command;
extern const struct command sessions_command;
extern const struct command status_command;
extern const struct command recover_command;
extern const struct command shim_command;
extern const struct command trampoline_command;

int run_profile_command(const struct arguments *arguments);
int run_launch_command(const struct arguments *arguments);
int run_start_command(const struct arguments *arguments);
int run_stop_command(const struct arguments *arguments);
int run_snapshot_command(const struct arguments *arguments);
int run_cancel_command(const struct arguments *arguments);
int run_shutdown_command(const struct arguments *arguments);
int run_sessions_command(const struct arguments *arguments);
int run_status_command(const struct arguments *arguments);
int run_recover_command(const struct arguments *arguments);
int run_adopt_command(const struct arguments *arguments);
int run_attach_command(const struct arguments *arguments);
int run_stacks_command(const struct arguments *arguments);
extern const struct command work_command;
extern const struct command cycle_command;
