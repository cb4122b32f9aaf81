// cuda-sim's commands. Each file offers a table of them, ended by an entry with no name.
#pragma once
#include <stdint.h>

struct command {
    const char *name;
    int argument_count;
    void (*run)(char **arguments); // The words last as long as the process.
};

extern const struct command cuda_commands[], nvtx_commands[], thread_commands[], cupti_commands[],
    process_commands[];

// Adds to the current command's acknowledgement.
void reply(const char *format, ...) __attribute__((format(printf, 1, 2)));
// A whole number, or UINT64_MAX for `forever`.
uint64_t number(const char *word);
