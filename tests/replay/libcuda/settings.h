// What a test chooses through the environment. ../README.md lists the variables.
#pragma once
#include <stdint.h>
#include <stdio.h>

// The time of the kernel `name`, which is `usual_ns` unless a pattern matches it.
uint64_t settings_kernel_ns(const char *name, uint64_t usual_ns);
uint64_t settings_memory_bytes(void);
// NULL if there is to be no log.
FILE *settings_log(void);
