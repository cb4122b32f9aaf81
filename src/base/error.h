// Errors are returned objects, and NULL is success. Whoever receives one owns it: return it,
// wrap it or destroy it. Only src/cli prints them.
#pragma once

#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

// Runs `function(&variable)` when the variable leaves scope.
#define CLEANUP(function) __attribute__((cleanup(function)))

// Returns the error of `call`, if any, from the calling function.
#define TRY(call)                      \
    do {                               \
        struct error *failed = (call); \
        if (failed)                    \
            return failed;             \
    } while (0)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum error_kind {
    ERROR_FAILURE,
    ERROR_USAGE, // The command line is wrong.
};

struct error {
    enum error_kind kind;
    int system_code; // An errno value, or 0.
    char *message;
};

// Needs no memory, and may be wrapped and destroyed like any other.
extern struct error error_no_memory;

#define RETURNS_ERROR MUST_CHECK __attribute__((returns_nonnull))

RETURNS_ERROR PRINTF_LIKE(1) struct error *error_new(const char *format, ...);
RETURNS_ERROR PRINTF_LIKE(1) struct error *error_usage(const char *format, ...);
// The message, a colon, and the text of the errno value `code`.
RETURNS_ERROR PRINTF_LIKE(2) struct error *error_system(int code, const char *format, ...);
// Takes over `err` and puts "CONTEXT: " before its message. NULL stays NULL.
MUST_CHECK PRINTF_LIKE(2) struct error *error_wrap(struct error *err, const char *format, ...);
void error_destroy(struct error *err); // Accepts NULL.
