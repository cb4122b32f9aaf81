#include "cli/reading/commands.h"

const struct command *const reading_commands[] = {
    &stats_command,  &info_command,   &analyze_command, &whatif_command,
    &memory_command, &query_command,  &diff_command,    &report_command,
    &view_command,   &export_command, &trend_command,   NULL,
};
