// Small helpers of the fake jobs. A job that cannot go on says why and exits with status 2.
#pragma once
#include <stddef.h>
#include <stdint.h>

_Noreturn void die(const char *format, ...) __attribute__((format(printf, 1, 2)));
void *need(void *allocation);
// Makes room for one more item in an array that holds `count`, and returns the array.
void *grow(void *items, size_t count, size_t item_size);
uint64_t now_ns(void);
void sleep_ns(uint64_t ns);
