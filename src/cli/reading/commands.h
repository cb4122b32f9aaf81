// The commands that read traces.
#pragma once
#include "cli/command.h"

extern const struct command stats_command;
extern const struct command info_command;
extern const struct command analyze_command;
extern const struct command whatif_command;
extern const struct command memory_command;
extern const struct command query_command;
extern const struct command diff_command;
extern const struct command report_command;
extern const struct command view_command;
extern const struct command export_command;
extern const struct command trend_command;

void list_reports(void); // For the help of `stats`.
