// The program's own clock_gettime. It gives the true time, except on a thread that has set one.
#pragma once
#include <stdint.h>

// Stops this thread's monotonic clock at `ns`; the wall clock keeps its distance from it.
void clock_hold(uint64_t ns);
void clock_release(void);
