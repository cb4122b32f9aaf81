// A job under nsys: begun by a deadline or not at all, and then supervised like any other.
#pragma once
#include "session/job/supervisor.h"
#include "session/nsys/call.h"

struct nsys_job {
    struct nsys_call call;
    struct supervisor supervisor;
    struct process_identity process;
    int connection;
    int fatal_signal; // One that came before the job had begun, and would have ended it.
};

// Runs nsys with `words` and a trampoline, and blocks all signals for good. After an error the job
// has not begun and never will under nsys, whose processes have been ended.
MUST_CHECK struct error *nsys_job_start(struct nsys_job *run, struct session *session,
                                        word_list *words, const struct job *job,
                                        int64_t patience_ns);
// Returns when the job has ended.
void nsys_job_wait(struct nsys_job *run);
// Ends whatever is left of nsys.
void nsys_job_clear_up(struct nsys_job *run, struct session *session);
