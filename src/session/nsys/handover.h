// nsys is given a trampoline to run, in place of the job. The trampoline's child claims the right
// to run the job over a socket in the session's folder. Warpline grants that once, with the job's
// own descriptors, and never after it has given up on nsys. So the job runs exactly once, nsys
// never touches its streams, and its exit status comes from its parent, whatever nsys does.
#pragma once
#include "session/job/job.h"

enum report_kind {
    REPORT_NOTHING, // The other end has gone.
    REPORT_CLAIM,   // With the job's process id.
    REPORT_EXEC_FAILURE,
    REPORT_STATUS, // As from wait().
};

struct trampoline_report {
    int kind;
    int value;
};

// Warpline's side.
MUST_CHECK struct error *handover_listen(const struct session *session, int *listener);
struct trampoline_report handover_receive(int connection);
MUST_CHECK struct error *handover_grant(int connection, const struct job *job);

// The trampoline. Returns its exit status.
int handover_run_trampoline(const char *session_path, char **job_words);
