#pragma once
#include "cli/command.h"

extern const struct command *const kube_commands[];

// In a profiled pod, `start`, `stop`, `snapshot` and `cancel` act on all its processes, unless
// a session is named. Returns whether it has run the command.
bool run_for_pod(const struct command *command, const struct arguments *arguments, int *status);
