// The ranges that PyTorch and the job make with record_function(), and the steps that follow from
// the optimiser's. A step lasts from one update by the first optimiser to the next.
#pragma once
#include "agent/pytorch/record_function.h"

struct torch_callback annotations_callback(void);
// An update runs inside a frame of `code`, whose local variable number `local` is the optimiser.
// Returns false if frames cannot be read.
bool annotations_watch_optimizers(const void *code, size_t local);
void annotations_reset_after_fork(void);
