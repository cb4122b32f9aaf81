#pragma once
#include "cli/command.h"

extern const struct command tiny_job_command;

// Prints the diagnosis, and returns the exit status.
int run_doctor(const struct arguments *arguments);
