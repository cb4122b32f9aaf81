// Waiting on a word that processes share.
#pragma once
#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// Returns when `word` is no longer `seen`, after `ns`, or for no reason: callers loop.
static inline void futex_wait(const _Atomic uint32_t *word, uint32_t seen, int64_t ns)
{
    struct timespec timeout = {.tv_sec = ns / 1000000000, .tv_nsec = ns % 1000000000};
    syscall(SYS_futex, word, FUTEX_WAIT, seen, &timeout, NULL, 0);
}

// Adds one to `word`, wakes all who wait on it, and returns the new value.
static inline uint32_t futex_raise(_Atomic uint32_t *word)
{
    uint32_t raised = atomic_fetch_add(word, 1) + 1;
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
    return raised;
}

// Compares counters that may wrap.
static inline bool counter_reached(uint32_t counter, uint32_t wanted)
{
    return (int32_t)(counter - wanted) >= 0;
}
