#pragma once
#include "cli/command.h"

// Prints the diagnosis, and returns the exit status.
int run_doctor(const struct arguments *arguments);
