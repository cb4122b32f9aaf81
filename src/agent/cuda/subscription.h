// Holding CUPTI's callbacks. CUPTI has one subscriber at a time, so the agent is that only while it
// has to be. Only the control thread may call. Each failure is reported for `generation`.
#pragma once
#include "spool/process_page.h"

enum subscription {
    SUBSCRIPTION_HELD,
    SUBSCRIPTION_BUSY, // Another tool has it.
    SUBSCRIPTION_FAILED,
};

enum callbacks {
    CALLBACKS_NONE,
    CALLBACKS_FEW, // Those that show a capture range or a stream capture.
    CALLBACKS_ALL,
};

// Under --cupti-takeover it counts as held though another tool has it, and gives no callbacks.
enum subscription subscription_take(struct process_page *page, uint32_t generation);
bool subscription_is_held(void);
bool subscription_was_ever_held(void);
// Does nothing unless it is held. CALLBACKS_NONE gives it up.
bool subscription_choose(enum callbacks wanted, uint32_t generation);
