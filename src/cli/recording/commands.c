#include "cli/recording/commands.h"

const struct command *const recording_commands[] = {
    &profile_command,    &launch_command,
    &start_command,      &stop_command,
    &snapshot_command,   &cancel_command,
    &shutdown_command,   &sessions_command,
    &status_command,     &recover_command,
    &adopt_command,      &shim_command,
    &trampoline_command, NULL,
};
