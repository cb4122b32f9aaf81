// Keeps CUPTI in step with the session: on during a capture, then drained, then let go. It gives
// way to the job's own profiler, and ends for good when the process exits.
//
// After InitializeInjection(), only the control thread switches or flushes CUPTI, and the state of
// tracing.c, drain.c, kinds.c, cupti_clock.c and subscription.c is that thread's alone. A thread of
// the job that needs a change states its wish in an atomic, and waits in tracing_catch_up(), which
// has a deadline. So no thread of the job ever waits for a lock that is held across a switch.
//
// Locks, from the outermost:
//   1. tracing.c's, while loading. The job takes it once, before any other thread can.
//   2. CUPTI's own, which it may hold as it calls back.
//   3. activity.c's, while one buffer is stored. Whoever wants it waits with a deadline.
//   4. The notes' and the process page's, which the whole agent shares.
// buffers.c's guards a few pointer moves, and nothing is called under it.
#pragma once

// Runs inside InitializeInjection().
void tracing_start(void);
// Returns once the control thread has followed all that was wished before, or at the deadline.
// The first is for CUPTI's callbacks, under which the subscription is kept.
void tracing_catch_up(void);
void tracing_catch_up_outside_cuda(void);
void tracing_reset_after_fork(void);
