// The job of the doctor's live tests. Both return an exit status.
#pragma once

enum {
    TINY_JOB_EVENTS = 20,
    TINY_JOB_NO_GPU = 77
};

int tiny_job_emit_ranges(void);
int tiny_job_launch_kernels(void);
