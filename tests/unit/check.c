#include "check.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static struct {
    const char *name;
    void (*run)(void);
} tests[256];
static size_t test_count;
static const char *running = "(start)";
static uint64_t random_state;

void test_register(const char *name, void (*run)(void))
{
    CHECK(test_count < COUNT_OF(tests));
    tests[test_count].name = name;
    tests[test_count++].run = run;
}

void test_fail(const char *file, int line, const char *format, ...)
{
    fprintf(stderr, "%s:%d: %s failed: ", file, line, running);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    _Exit(EXIT_FAILURE);
}

void check_int(const char *file, int line, int64_t actual, int64_t expected)
{
    if (actual != expected)
        test_fail(file, line, "got %" PRId64 ", expected %" PRId64, actual, expected);
}

void check_text(const char *file, int line, struct str actual, const char *expected)
{
    if (!str_is(actual, expected))
        test_fail(file, line, "got \"%.*s\", expected \"%s\"", STR_ARGS(actual), expected);
}

void check_error(const char *file, int line, struct error *err, const char *part)
{
    if (err ? !part || !strstr(err->message, part) : part != NULL)
        test_fail(file, line, "got \"%s\", expected \"%s\"", err ? err->message : "success",
                  part ? part : "success");
    error_destroy(err);
}

uint64_t test_random(void)
{
    random_state ^= random_state << 13;
    random_state ^= random_state >> 7;
    random_state ^= random_state << 17;
    return random_state;
}

int main(void)
{
    for (size_t i = 0; i < test_count; i++) {
        running = tests[i].name;
        random_state = 0x1234567;
        tests[i].run();
        printf("ok %s\n", running);
    }
    return test_count ? EXIT_SUCCESS : EXIT_FAILURE;
}
