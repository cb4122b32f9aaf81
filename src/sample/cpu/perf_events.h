// The kernel's samples of a set of threads and of all that they start, in one ring for each CPU.
#pragma once
#include "sample/cpu/unwind.h"

struct perf_ring {
    int cpu;
    int descriptor;
    void *memory;
    size_t data_size;
};

// Set `period_ns`, and zero the rest.
struct perf_events {
    int64_t period_ns;
    bool excludes_kernel;
    ARRAY(struct perf_ring) rings;
    ARRAY(int) descriptors;
    struct map thread_by_source; // The thread that each event was opened on.
};

struct perf_handlers {
    void (*sample)(const struct stack_sample *sample);
    void (*renamed)(int pid, int thread, bool by_exec);
    void (*lost)(uint64_t count);
};

// These two return 0 or an errno value.
int perf_open(struct perf_events *events);
int perf_attach(struct perf_events *events, int thread);
void perf_drain(struct perf_events *events, const struct perf_handlers *handlers);
void perf_close(struct perf_events *events);
