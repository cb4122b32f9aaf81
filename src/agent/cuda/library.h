// Finds and loads CUPTI, and explains its errors. The caller holds the lock of tracing.c.
#pragma once
#include "nvidia/cupti_abi.h"
#include "spool/process_page.h"

extern struct cupti_functions cupti; // Filled once cupti_load() has succeeded.

// Notes the versions in `page`. A failure is reported for the capture `generation`.
bool cupti_load(struct process_page *page, uint32_t generation);
// Returns whether `result` is success, and reports it otherwise.
bool cupti_succeeded(int result, const char *function, uint32_t generation);
// The same, for a call that fetches records.
void cupti_check_delivery(int result, const char *function, uint32_t generation);
