// The commands of warpline-kube, and the configuration that they share.
#pragma once
#include "cli/kube/subcommands.h"
#include "kube/admission/config.h"

extern const struct command webhook_command, manifest_command, inject_command;
extern const struct flag config_flags[];

// "-" is standard input. Errors name the file.
MUST_CHECK struct error *read_yaml_file(const char *path, struct yaml_file *file);
// Follows config_flags, and prints the warnings. `file` stays zeroed without --config.
MUST_CHECK struct error *load_config(const struct arguments *arguments, struct yaml_file *file,
                                     struct config *config);
void say_each(const char *context, json_t *lines);
