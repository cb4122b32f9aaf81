// Chooses the steps that a graph is built of, where a loop has too many. Each chosen step stands
// for the time of others like it, so the mean step stays exact and a rare pause counts by its
// share.
#pragma once
#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

// Gives each of the `count` periods the time that it stands for; 0 for those that are left out.
// With no more than `room` of them, each stands for itself.
MUST_CHECK struct error *choose_sample(const int64_t *periods, size_t count, size_t room,
                                       int64_t *stands_for);
