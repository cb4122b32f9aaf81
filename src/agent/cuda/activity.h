// Turns CUPTI's activity records into the spool's. Any thread may call.
#pragma once
#include <stddef.h>
#include <stdint.h>

void activity_store_buffer(uint8_t *buffer, size_t used);
// Counts what CUPTI has dropped since it was last asked.
void activity_count_dropped(void *context, uint32_t stream);
void activity_reset_after_fork(void);
