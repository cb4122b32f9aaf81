// What the parts of the session reader share while they read a span of captures.
#pragma once
#include "base/map.h"
#include "read/session/records.h"

// A record's attributes, as the trace has them. Each is 0 if absent.
struct details {
    name_id shapes;
    name_id types;
    name_id arguments;
    name_id module;
    name_id communicator;
    stack_id stack;
    int64_t sequence;
    int64_t bytes;
    uint32_t group_size;
    uint32_t group_rank;
    uint32_t peer;
    bool is_backward;
};

// A range or call whose end has not been seen yet.
struct beginning {
    int64_t start;
    uint64_t id; // Of a start/end range; a call's correlation.
    struct nvtx_body nvtx;
    name_id name;
    name_id domain;
    name_id symbol;
    uint32_t call_flags;
    uint32_t thread;
    uint32_t process;
    enum event_kind kind; // That it has once it ends.
    bool is_repeat;       // Of an operator that is recorded already.
    struct details details;
};

// The end of a start/end range that began on another thread.
struct stray_end {
    int64_t time;
    uint64_t id;
    uint32_t thread;
    uint32_t process;
};

struct launch_counts {
    uint64_t launches;
    uint64_t kernels;
    bool has_kernels; // Those in graphs too.
};

struct allocation {
    struct allocation_body body;
    uint32_t process;
};

struct reading {
    const struct session_folder *folder;
    struct trace *trace;
    uint32_t first_generation;
    uint32_t last_generation;
    int64_t origin_ns;
    int64_t window_start;    // Events that end before it are left out.
    bool is_recycled;        // By the flight recorder.
    struct map sampled_gpus; // From the sampler's number to a thread_key() of process and device.
    struct map process_by_token; // To the index in the trace.
    struct map strings;          // From a registered id to its name.
    struct map stacks;           // From the id of a RECORD_STACK to the trace's.
    struct map begun_streams;    // From a stream's id to what read_stream_so_far() has left of it.
    name_id lost_string;

    pthread_mutex_t lock;   // Guards the rest.
    struct map threads;     // From a thread_key() to its name.
    struct map given_names; // The same, where the job gave it one.
    ARRAY(struct beginning) unended;
    ARRAY(struct stray_end) stray_ends;
    ARRAY(struct allocation) allocations;
    struct launch_counts *launch_counts; // By process.
    bool uses_lost_string;
};

static inline uint64_t thread_key(uint32_t process, uint32_t thread)
{
    return (uint64_t)process << 32 | thread;
}

// After a failure too, reading_deinit() follows.
MUST_CHECK struct error *reading_init(struct reading *reading, uint32_t first_generation,
                                      uint32_t last_generation, struct trace *trace);
void reading_deinit(struct reading *reading);
// Reads all that has not been read yet.
MUST_CHECK struct error *reading_finish(struct reading *reading,
                                        const struct session_folder *folder, int64_t keep_ns);

// These two are for a capture that is still on, and may be repeated.
// Adds the process that has this token, if it is one of the job's own.
MUST_CHECK struct error *add_jobs_process(struct reading *reading, uint64_t token, bool *is_jobs);
// Reads those notes that events refer to: registered strings and stacks.
MUST_CHECK struct error *read_definitions(struct reading *reading);

// Adds the processes that took part, and says what the run was.
MUST_CHECK struct error *describe_run(struct reading *reading);
// Reads the registered strings, thread names, categories, devices, stacks and graphs.
MUST_CHECK struct error *read_notes(struct reading *reading);
MUST_CHECK struct error *add_derived_counters(struct reading *reading);
// Says what is missing and why. It comes after the events.
MUST_CHECK struct error *describe_losses(struct reading *reading);
