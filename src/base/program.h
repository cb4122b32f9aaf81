// Finding other programs, and running them to their end under a deadline.
#pragma once
#include "base/deadline.h"
#include "base/text.h"

typedef bool program_filter(const char *path);

bool is_program(const char *path); // A regular file that this user may run.
// Puts the first `name` on PATH that `accepts` (which may be NULL) in `path`.
bool program_find(const char *name, program_filter *accepts, struct text *path);

struct program_result {
    int status;         // As a shell gives it: the exit status, or 128 plus the signal.
    bool timed_out;     // Then the program and its process group were killed.
    struct text output; // Each holds the last MiB at most.
    struct text errors;
};

// Runs the file `words[0]` with no input, in a process group of its own. `words` ends in NULL.
// It does not wait for what the program leaves running. Only a failure to run it is an error.
MUST_CHECK struct error *program_run(const char *const *words, struct deadline deadline,
                                     struct program_result *result);
// The last line that the program printed, from its errors if it has any: the likeliest cause.
struct str program_last_words(const struct program_result *result);
void program_result_deinit(struct program_result *result);
