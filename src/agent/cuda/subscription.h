// Holding CUPTI, and switching its kinds of activity. CUPTI serves one tool at a time, so the agent
// holds it only while it has to. The caller holds the lock of tracing.c.
// Each failure is reported for the capture `generation`.
#pragma once
#include "spool/process_page.h"

// `at_load` is true inside InitializeInjection(), and never after.
bool subscription_take(struct process_page *page, uint32_t generation, bool at_load);
// Lets CUPTI go, unless whole graphs are traced: that must never be switched.
void subscription_release(void);
bool subscription_start_activity(uint32_t generation);
void subscription_stop_activity(void);
