// Counts the collectives that this process has entered since it began. In a hung job, the rank
// with fewer than the rest is the one that they wait for.
#pragma once
#include "spool/process_page.h"

bool names_a_collective(const char *range_name);
// A `change` of -1 takes back one that turned out to run nothing.
void count_collective(enum collective_sign sign, int change);
void count_collective_in(uint64_t communicator);
void collectives_reset_after_fork(void);

// Such as ncclDevKernel_AllReduce_Sum_f32_RING_LL, perhaps mangled. Sends are not collectives.
bool is_collective_kernel(const char *symbol);
