// The C tests' few tools. A TEST registers itself, and a failed check ends its program.
#pragma once
#include "base/error.h"
#include "base/str.h"

#define TEST(name)                                            \
    static void name(void);                                   \
    __attribute__((constructor)) static void add_##name(void) \
    {                                                         \
        test_register(#name, name);                           \
    }                                                         \
    static void name(void)

#define CHECK(condition) ((condition) ? (void)0 : test_fail(__FILE__, __LINE__, "%s", #condition))
#define CHECK_INT(actual, expected) \
    check_int(__FILE__, __LINE__, (int64_t)(actual), (int64_t)(expected))
#define CHECK_TEXT(actual, expected) check_text(__FILE__, __LINE__, actual, expected)
#define CHECK_OK(call) check_error(__FILE__, __LINE__, call, NULL)
// The call must fail, with a message that contains `part`.
#define CHECK_FAILS(call, part) check_error(__FILE__, __LINE__, call, part)

void test_register(const char *name, void (*run)(void));
_Noreturn PRINTF_LIKE(3) void test_fail(const char *file, int line, const char *format, ...);
void check_int(const char *file, int line, int64_t actual, int64_t expected);
void check_text(const char *file, int line, struct str actual, const char *expected);
void check_error(const char *file, int line, struct error *err, const char *part);
uint64_t test_random(void); // Each test gets the same sequence.
