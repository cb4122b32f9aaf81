// What a process's environment says of its rank, for the agent and for those who look from outside.
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_RANK_VARIABLE = 48 // As NAME=value.
};

// Each is -1 if it is not set.
struct rank_variables {
    int32_t rank;
    int32_t local_rank;
    // These two number a scheduler's tasks, and all that a task starts inherits them.
    int32_t mpi_task;
    int32_t slurm_task;
};

#define NO_RANK_VARIABLES ((struct rank_variables){-1, -1, -1, -1})

static inline void take_rank(const char *entry, const char *prefix, int32_t *rank)
{
    if (strncmp(entry, prefix, strlen(prefix)) != 0)
        return;
    const char *text = entry + strlen(prefix);
    char *end = NULL;
    long number = strtol(text, &end, 10);
    if (number >= 0 && number <= INT32_MAX && end != text && *end == '\0')
        *rank = (int32_t)number;
}

// `entry` is one NAME=value of the environment.
static inline void rank_variables_take(struct rank_variables *variables, const char *entry)
{
    take_rank(entry, "RANK=", &variables->rank);
    take_rank(entry, "LOCAL_RANK=", &variables->local_rank);
    take_rank(entry, "OMPI_COMM_WORLD_RANK=", &variables->mpi_task);
    take_rank(entry, "SLURM_PROCID=", &variables->slurm_task);
}

// -1 if they give none.
static inline int32_t rank_from(struct rank_variables variables)
{
    if (variables.rank >= 0)
        return variables.rank;
    return variables.mpi_task >= 0 ? variables.mpi_task : variables.slurm_task;
}
