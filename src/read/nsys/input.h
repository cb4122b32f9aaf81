// An nsys SQLite export while it is read: what the parts of its reader share.
#pragma once
#include "base/map.h"
#include "read/nsys/database.h"
#include "read/times.h"
#include "trace/key_set.h"
#include "trace/nsys_tables.h"
#include "trace/trace.h"

struct nsys_process {
    uint64_t id; // Its global id, without the thread's bits.
    bool uses_cuda;
};

struct nsys_input {
    const struct source *source;
    sqlite3 *database;
    struct trace *trace;
    bool is_own; // warpline wrote it.

    // StringIds also holds the job's environment, so only the strings in use reach the trace.
    struct arena arena;
    ARRAY(struct str) strings;
    struct map string_by_id;
    struct map stack_by_id;
    struct key_set domains; // Each key is a process's id and a domain's.
    ARRAY(name_id) domain_names;
    struct text command; // Words that each end in NUL.

    pthread_mutex_t lock;                 // For the rest, while events are read.
    ARRAY(struct nsys_process) processes; // In the order of the trace's.
    struct map process_by_id;
    ARRAY(struct event) open_ranges;
};

static inline uint64_t process_id_of(int64_t global_id)
{
    return (uint64_t)global_id >> NSYS_ID_BITS;
}

// Any thread may call these three.
struct str nsys_string(const struct nsys_input *input, int64_t id);
MUST_CHECK struct error *nsys_domain(const struct nsys_input *input, uint64_t process,
                                     int64_t domain, name_id *out);
// The trace's index for the process, which is added if new.
MUST_CHECK struct error *nsys_process(struct nsys_input *input, uint64_t id, bool uses_cuda,
                                      int64_t *index);

// The steps of reading, in their order.
MUST_CHECK struct error *nsys_read_names(struct nsys_input *input);
MUST_CHECK struct error *nsys_read_events(struct nsys_input *input);
MUST_CHECK struct error *nsys_read_description(struct nsys_input *input);

MUST_CHECK struct error *nsys_read_captures(struct nsys_input *input);
