// A check is a function that runs in a process of its own, so it may hang or crash.
#pragma once
#include "base/deadline.h"
#include "base/text.h"

enum check_status {
    CHECK_OK,
    CHECK_WARN,
    CHECK_FAIL,
    CHECK_SKIP
};

struct examination {
    const char *name; // Of the check.
    int pipe;
    struct deadline deadline;
    const char *scratch;       // A folder among the sessions, or NULL if none could be made.
    const char *scratch_error; // Then, why.
};

// The detail says what was seen and what that means. `fix` may be empty.
PRINTF_LIKE(4)
void tell(const struct examination *exam, enum check_status status, const char *fix,
          const char *detail_format, ...);
// What to say if the check does not come back from its next step.
PRINTF_LIKE(4)
void tell_if_stuck(const struct examination *exam, enum check_status status, const char *fix,
                   const char *detail_format, ...);

struct check {
    const char *name;
    void (*run)(const struct examination *exam);
};

extern const struct check checks[]; // Ends in a zeroed one.

// A small file's text without its last newline, or the empty text. It lasts as long as the check.
const char *peek(const char *path);
// The rest of the line that begins with `key` in a file, without leading spaces.
const char *peek_field(const char *path, const char *key);
bool exists(const char *path);
const char *variable(const char *name); // Empty if it is not set.
