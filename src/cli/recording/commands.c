#include "cli/command.h"

const struct command *const recording_commands[] = {
    NULL,
};
