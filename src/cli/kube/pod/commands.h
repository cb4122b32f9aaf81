// The commands that run inside a profiled pod.
#pragma once
#include "cli/kube/subcommands.h"
#include "cli/recording/options.h"
#include "kube/pod/volume.h"

extern const struct command prepare_command, collect_command, restarted_command;

// The model is a session without a job, which each matched process copies. This begins its
// capture, or plans it.
MUST_CHECK struct error *schedule_model(const struct options *options, struct session *model);
