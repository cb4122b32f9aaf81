// The stand-in CUPTI as a fake job sees it: what the driver and the GPU would tell the real one.
// The job loads the library at run time and finds this table as `cupti_standin`.
// Calls in the first group come before CUDA starts; any thread may make the others.
#pragma once
#include "abi.h"

#include <stdbool.h>

enum {
    EXIT_FORBIDDEN = 86
};
enum {
    FAIL_BY_HANGING = -1
};
enum phase {
    PHASE_BEFORE_CUDA,
    PHASE_INJECTING,
    PHASE_RUNNING
};

#define WORK_DONE ((uint64_t)0)
#define WORK_NEVER_DONE UINT64_MAX

// One API call, from entry to exit. The job zeroes it and fills the first five fields.
struct call {
    uint32_t domain, id, correlation;
    const char *symbol;
    bool nested;        // Made by the runtime: it gets callbacks, but no activity record.
    bool lacks_context; // The thread has none yet, so the symbol is not set at the entry.
    int result;
    const void *parameters;
    uint64_t correlation_data, start;
};

// What a gentle flush does with the buffer that a thread is filling.
enum keeping {
    KEEP_NONE,
    KEEP_BLANK, // Returns it, and at once asks for another, which it keeps while that is blank.
    KEEP_USED,
};

enum spoiling {
    SPOIL_BOTH_MISSING,
    SPOIL_BOTH_LATE, // By more than a day.
    SPOIL_END_LATE,
};

struct standin_state {
    bool subscribed;
    uint64_t kinds; // One bit for each enabled kind.
    uint64_t callbacks, buffers_held, forced_flushes;
    uint64_t api_calls; // Made by anyone but the job's own tool.
    uint64_t buffer_callback_ns;
};

struct standin {
    void (*set_version)(uint32_t version);
    void (*name_call)(uint32_t domain, uint32_t id, const char *name); // Borrows `name`.
    void (*add_device)(const union record *record, size_t size);
    // The clock that `done_at` is read against. The default is CLOCK_MONOTONIC.
    void (*set_device_clock)(uint64_t (*now)(void));

    void (*set_phase)(enum phase phase);
    void (*enter)(struct call *call);
    void (*leave)(struct call *call);
    // Inside a call: it has put work of that kind into `graph`, and runs nothing.
    void (*add_node)(void *graph, uint32_t kind);
    uint64_t (*timestamp)(void);
    // A time of CLOCK_MONOTONIC, on the registered clock.
    uint64_t (*to_timestamp)(uint64_t monotonic_ns);
    bool (*enabled)(uint32_t kind);
    // Records GPU work, if its kind is enabled. It stays in flight until `done_at`.
    void (*submit)(const union record *record, size_t size, uint64_t done_at);
    void (*drop)(size_t records);
    void (*keep)(enum keeping keeping);
    void (*spoil)(uint64_t kernels, enum spoiling how); // The times of the next ones.
    // Passes a buffer to the registered consumer, as if another tool had supplied it.
    bool (*hand_over)(uint8_t *buffer, size_t size, size_t used);
    void (*fail)(const char *function, int result);
    // While set, this thread is the job's own profiler, which no rule or planted failure binds.
    // So is any call from PyTorch's libraries.
    void (*act_as_tool)(bool tool);
    void (*state)(struct standin_state *out);
};
