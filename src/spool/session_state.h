// What warpline's commands remember of a session. It follows the control page in its file, and
// changes only under the session's lock. The agent never reads it.
#pragma once
#include "spool/control.h"

enum {
    SESSION_JOB_COUNT = 256,
    SESSION_PATH_SIZE = 2048
};

enum session_phase {
    PHASE_OPEN,
    PHASE_UNCLAIMED, // Over, and packed by the keeper, which could tell nobody where the trace is.
    PHASE_REMOVED,
};

// A process id with enough beside it to tell when the id has passed to another.
struct process_identity {
    int32_t pid; // 0 for none.
    uint32_t pid_namespace;
    uint64_t start_time;
};

struct job_entry {
    struct process_identity job;
    struct process_identity keeper;
};

// How the present capture, or series of capture ranges, is to begin, end and be stored.
struct capture_plan {
    int64_t start_at_ns; // 0 if nothing is due.
    int64_t stop_at_ns;
    int64_t duration_ns;
    int64_t keep_ns;           // Only this much of its end is packed; 0 for all.
    int32_t kill_signal;       // Sent to the job when the duration or the last range is over.
    uint32_t trigger;          // enum trigger
    uint32_t range_count;      // 0 for any number.
    uint32_t first_generation; // Of the series; 0 until it begins.
    bool trigger_stays_on;
    bool repeats;          // The ranges' files are numbered.
    bool last_range_kills; // nsys's "-shutdown" endings.
    bool outlives_job;     // --stop-on-exit=false
    bool overwrite;
    bool wants_stats;
    bool strict;
    char exports[64];
    char output[SESSION_PATH_SIZE]; // An absolute pattern: see session/output_name.h.
};

enum sampler_id {
    CPU_SAMPLER,
    GPU_SAMPLER,
    SAMPLER_COUNT
};

// Each capture reads these as it begins.
struct sampler_settings {
    bool is_wanted[SAMPLER_COUNT];
    // The CPU sampler's process also serves these two.
    bool samples_python;
    bool stacks_on_request;
    bool is_attached;          // The job is a process that was found running, and its descendants.
    uint8_t python_is_implied; // By --pytorch, and not asked for.
    uint16_t python_hertz;     // 0 for the default.
    int64_t period_ns[SAMPLER_COUNT]; // 0 for the default.
    char gpus[512];                   // "all", or a list of indexes and UUIDs.
};

static inline bool reads_python(const struct sampler_settings *settings)
{
    return settings->samples_python || settings->stacks_on_request;
}

// Then it is no loss if Python cannot be read.
static inline bool is_python_optional(const struct sampler_settings *settings)
{
    return settings->python_is_implied && !settings->stacks_on_request;
}

// The same, of all that a sampler's process does.
static inline bool is_sampler_optional(const struct sampler_settings *settings, enum sampler_id id)
{
    return id == CPU_SAMPLER && !settings->is_wanted[id] && is_python_optional(settings);
}

static inline bool needs_sampler(const struct sampler_settings *settings, enum sampler_id id)
{
    return settings->is_wanted[id] || (id == CPU_SAMPLER && reads_python(settings));
}

// What a session that drives nsys remembers.
struct nsys_state {
    bool is_in_use;
    bool is_recording;
    int64_t began_wall_ns;
    int64_t old_report_ns; // When the report that is to be overwritten last changed.
    char program[SESSION_PATH_SIZE];
    char output[SESSION_PATH_SIZE]; // As nsys was given it, without an extension.
};

struct session_state {
    uint32_t id;
    uint32_t phase;
    int64_t wall_minus_monotonic_ns;
    char boot_id[40];
    // From these, and the chunks' own pairs, readers work out the cycle counter's rate.
    struct clock_pair created;
    struct clock_pair latest;
    bool cap_is_free_space; // The size cap is low because the disk is nearly full.

    struct process_identity supervisor; // `warpline profile`.
    int32_t first_pid;                  // 0 until a job has joined.
    uint64_t first_start_time;
    uint32_t launch_count;
    struct job_entry jobs[SESSION_JOB_COUNT];
    char command[3584]; // As shown, with secrets left out.
    char domains[256];  // As given to --trace.

    struct sampler_settings sampling;
    struct process_identity samplers[SAMPLER_COUNT];
    struct capture_plan defaults; // What `launch` or `profile` was given, for `start` to build on.
    struct capture_plan plan;
    char warnings[2048];        // Lines for the next trace.
    uint32_t packed_generation; // Captures up to this one are packed or cancelled.
    bool packing_failed;        // The next one waits for `stop` or `recover` to name another place.
    bool output_unclaimed;      // No `stop` has told of the last output.
    char last_output[SESSION_PATH_SIZE];
    char exit_status[8]; // As a shell gives it, once `profile` has seen the job end.
    bool leaves_no_receipt;
    struct nsys_state nsys;
};

struct control_file {
    struct control control;
    struct session_state state;
};
