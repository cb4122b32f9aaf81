// Keeps CUPTI in step with the session: on during a capture, then drained, then let go.
#pragma once
#include "spool/process_page.h"

// Runs inside InitializeInjection(). Calls `start_control_thread` and then follows the session,
// with the lock held throughout: that thread must not enter CUPTI while this one is inside
// cuInit().
void tracing_start(struct process_page *page, bool (*start_control_thread)(void));
// Switches CUPTI at once, on the thread that has opened or closed a capture range.
void tracing_follow(void);
// The control thread's turn: follows, flushes, and acknowledges. Returns the time until the next.
int64_t tracing_step(void);
// Ends any capture for good. The steps that follow wait at most `drain_ns` for work in flight.
void tracing_wind_down(int64_t drain_ns);
bool tracing_is_drained(void);
