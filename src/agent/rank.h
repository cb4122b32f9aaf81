// This process's rank, which it may learn at any time. Any thread may call.
#pragma once
#include "spool/rank.h"

// A thread of the job calls this once, before the others.
void rank_init(void);
// Takes the rank that the job's framework gives. RANK still comes first.
void rank_set(int32_t rank);
// The variables as they are now. It is safe while another thread calls setenv().
struct rank_variables rank_read(void);
