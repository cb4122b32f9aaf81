// Clocks and deadlines, in integer nanoseconds.
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define MICROSECONDS INT64_C(1000)
#define MILLISECONDS INT64_C(1000000)
#define SECONDS INT64_C(1000000000)

int64_t monotonic_ns(void);
int64_t wall_clock_ns(void); // Since the Unix epoch.
struct timespec timespec_from_ns(int64_t ns);

struct deadline {
    int64_t at; // On the monotonic clock.
};

struct deadline deadline_after(int64_t ns);
bool deadline_passed(struct deadline deadline);
int64_t deadline_left_ns(struct deadline deadline); // Never negative.
int deadline_left_ms(struct deadline deadline);     // Rounded up, for poll().
