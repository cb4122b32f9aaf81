// Finds and loads CUPTI, and explains its errors. Only the control thread may load it.
#pragma once
#include "nvidia/cupti_abi.h"
#include "spool/process_page.h"

// For use inside CUPTI's callbacks. It is filled once cupti_load() has succeeded.
extern struct cupti_functions cupti;
// The same, for the control thread's calls. It never returns once CUPTI has been closed.
const struct cupti_functions *cupti_open(void);
// For an exit that could not wait for the control thread: CUPTI is about to tear itself down.
void cupti_close(void);

// Runs on a thread of the job, which may change its environment at any later time.
void cupti_read_environment(void);
bool cupti_is_loaded(void);
// Notes the versions in `page`. A failure is reported for the capture `generation`.
bool cupti_load(struct process_page *page, uint32_t generation);
// Returns whether `result` is success, and reports it otherwise.
bool cupti_succeeded(int result, const char *function, uint32_t generation);
// The same, for a call that fetches records.
void cupti_check_delivery(int result, const char *function, uint32_t generation);
