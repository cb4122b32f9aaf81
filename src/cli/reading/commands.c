#include "cli/command.h"

const struct command *const reading_commands[] = {
    NULL,
};
