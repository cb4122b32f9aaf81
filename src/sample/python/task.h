// What the kernel says of one thread of another process. Closing a zeroed one does nothing.
#pragma once
#include "spool/chunk.h"

struct task {
    int pid;
    int id;            // In this process's PID namespace.
    int schedule_file; // Each is 0 unless it is kept open.
    int status_file;
    uint64_t schedule_hash;
    char name[16];
    enum sampled_state state;
};

// Where a sleeping thread entered the kernel. All is 0 if that cannot be had.
struct system_call {
    uint64_t futex; // The address that it waits on, if it is such a call.
    uint64_t sp;
    uint64_t pc;
};

bool task_open(struct task *task, int pid, int id); // False if the process has no such thread.
void task_close(struct task *task);
// Whether it may have run since the last call. If not, its stack and state are as they were.
bool task_has_run(struct task *task);
bool task_read_state(struct task *task); // False once it has ended.
struct system_call task_system_call(const struct task *task);
// The thread that its own PID namespace calls `own_id`, or 0.
int task_translate(int pid, int own_id);
