#pragma once
#include "cli/command.h"

extern const struct command profile_command;
extern const struct command launch_command;
extern const struct command adopt_command;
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
