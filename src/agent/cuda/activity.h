// Turns CUPTI's activity records into the spool's. Any thread may call.
#pragma once
#include "nvidia/cupti_abi.h"
#include "spool/process_page.h"

// Comes before a capture that follows no other closely. `at_load`: no graph has been built yet.
void activity_begin(const struct process_page *page, bool at_load);
// Another tool's buffer may hold records of both, and only ours are kept.
void activity_store_buffer(uint8_t *buffer, size_t used, bool is_ours);
// Only the control thread may flush. After a forced one, work that lacks its times is unfinished.
// Otherwise CUPTI has lost them.
void activity_flush(uint32_t flags, uint32_t generation);
// Counts what CUPTI has dropped since it was last asked.
void activity_count_dropped(void *context, uint32_t stream);
// Whether the latest records all came on a clock that is not ours. One alone proves nothing, since
// CUPTI now and then gives a time that is days off. It says so once for each such run.
bool activity_is_on_another_clock(void);
void activity_reset_after_fork(void);
