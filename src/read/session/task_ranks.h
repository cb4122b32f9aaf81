// Tells apart the workers of one task. Slurm and MPI number tasks, so workers that a task spawns
// all inherit one number, which no worker alone can know.
#pragma once
#include "read/session/folder.h"

// Changes the pages' ranks. N workers with a LOCAL_RANK get task * N + LOCAL_RANK; workers without
// one, and the process that started them, get no rank.
void separate_task_ranks(struct session_folder *folder);
