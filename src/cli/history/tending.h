// Takes a new capture into the history, and keeps that within its size.
#pragma once
#include "write/metrics.h"

#include <limits.h>

struct tending {
    char folder[PATH_MAX];
    char stem[NAME_MAX];         // Of the new trace among the recent ones; empty if there is none.
    char metrics_path[PATH_MAX]; // May be empty.
    int64_t most_bytes;
    struct cycle_counts counts;
};

MUST_CHECK struct error *tend_history(const struct tending *tending);
