// Counts the collectives that this process has entered in each communicator since it began. In a
// hung job, a rank with fewer than its peers is one that they wait for.
#pragma once
#include "spool/process_page.h"

bool names_a_collective(const char *range_name);
void count_collective_in(uint64_t communicator);
void collectives_reset_after_fork(void);
