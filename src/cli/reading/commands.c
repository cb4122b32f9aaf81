#include "cli/reading/commands.h"

const struct command *const reading_commands[] = {
    &stats_command,
    &info_command,
    &export_command,
    NULL,
};
