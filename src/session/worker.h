// Runs heavy work in a worker: this program, started anew. If a limit, the OOM killer or a fault
// ends the work, the caller lives to say so, and to end with its job's status. A mere fork would
// not do, since the caller has threads, whose locks the child would inherit.
#pragma once
#include "session/memory_pool.h"
#include "session/session.h"

#define WORKER_COMMAND "work"

// `data` is the request, and what the task leaves in it is the answer. It holds no pointers.
struct worker_task {
    const char *name;
    size_t data_size;
    struct error *(*run)(void *data, const struct session_listener *listener);
    bool takes_small_share;
    bool waits_for_reader; // It prints to what may be a pager, so idleness is no sign of a hang.
};

// Workers from now on take their memory from this pool.
void workers_share(const struct memory_pool *shared);
const struct memory_pool *workers_pool(void); // NULL if they share none.

// A worker holds the locks of `held_descriptor`, which may be -1, even if the caller is killed.
// Where none can be started, the task runs in this process, unless workers share a pool.
MUST_CHECK struct error *worker_run(const struct worker_task *task, void *data, int held_descriptor,
                                    const struct session_listener *listener);
// Starts a worker that gives no answer, and that dies with the calling thread. The caller reaps it.
// Its exit status is a failure if it found no share of memory free.
MUST_CHECK struct error *worker_start(const struct worker_task *task, const void *data,
                                      const struct session_listener *listener, int *child);

// The worker's side. `tasks` ends in NULL. Returns only if the request cannot be had.
MUST_CHECK struct error *worker_serve(const struct worker_task *const *tasks, const char *name,
                                      int connection, const struct session_listener *listener);
