#include "base/deadline.h"

#include <limits.h>

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECONDS + now.tv_nsec;
}

int64_t monotonic_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t wall_clock_ns(void)
{
    return read_clock(CLOCK_REALTIME);
}

struct timespec timespec_from_ns(int64_t ns)
{
    return (struct timespec){.tv_sec = ns / SECONDS, .tv_nsec = ns % SECONDS};
}

struct deadline deadline_after(int64_t ns)
{
    int64_t at;
    return (struct deadline){__builtin_add_overflow(monotonic_ns(), ns, &at) ? INT64_MAX : at};
}

bool deadline_passed(struct deadline deadline)
{
    return deadline_left_ns(deadline) == 0;
}

int64_t deadline_left_ns(struct deadline deadline)
{
    int64_t now = monotonic_ns();
    return deadline.at > now ? deadline.at - now : 0;
}

int deadline_left_ms(struct deadline deadline)
{
    int64_t left = deadline_left_ns(deadline);
    int64_t ms = left / MILLISECONDS + (left % MILLISECONDS != 0);
    return ms > INT_MAX ? INT_MAX : (int)ms;
}
