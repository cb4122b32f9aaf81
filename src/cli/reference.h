// The manual page and shell completion, made from the commands' own tables.
#pragma once
#include "cli/help.h"

extern const struct command_group command_groups[]; // Ends in a zeroed one.
extern const struct command *const reference_commands[];
