// The help texts, made from the tables of commands and flags.
#pragma once
#include "cli/command.h"

struct command_group {
    const char *title; // NULL ends a list of groups.
    const struct command *const *commands;
};

void print_overview(const struct command_group *groups);
void print_command_help(const struct command *command);
