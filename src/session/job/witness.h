// A signal sent to the process group has reached the job already, and must not be passed on again;
// one sent to warpline alone must. Nothing in a signal says which it was. So a witness sits in the
// group, and is asked whether it got the same one.
#pragma once
#include <stdbool.h>

struct witness {
    int pid; // 0 for none, which has seen nothing.
    int socket;
};

// All signals must be blocked. `job_words` lie in this process's own command line.
void witness_start(struct witness *witness, char **job_words);
bool witness_saw(struct witness *witness, int signal_number);
void witness_dismiss(struct witness *witness);
