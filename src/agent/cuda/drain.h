// After a capture's end, gets its records out of CUPTI. A buffer comes back only when all the work
// in it is done, and a forced flush destroys the times of work in flight, so this flushes gently
// until every buffer is back or a deadline passes. Only the control thread may call.
#pragma once
#include "spool/process_page.h"

void drain_begin(uint32_t generation);
// The capture that is being drained, or 0.
uint32_t drain_generation(void);
// Flushes once. `recording` is the later capture that is on, or 0. `exit_deadline_ns` may be 0.
void drain_continue(struct process_page *page, uint32_t recording, int64_t exit_deadline_ns);
// Another tool has taken the buffers that are out. Nothing more comes for `generation` or before.
void drain_abandon(struct process_page *page, uint32_t generation);
