// A chunk is a file of records with one writer. A stream is the chunks of one writer, in order.
//
// Each chunk stands alone: it defines the names that it uses, and says whose records follow and
// what time it is. So chunks can be read on all cores, and deleted one by one.
//
// A record is a head word and a body of whole words. The head holds the type, a time in ticks
// since the last RECORD_CLOCK, and a 32-bit argument.
#pragma once
#include "spool/clock.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

// Generation, stream, sequence. Generation 0 holds notes, which serve every capture.
#define CHUNK_FILE_FORMAT "%u-%u-%u.chunk"
#define CHUNK_MAGIC UINT64_C(0x4b4e48434c505789) // "\x89WPLCHNK"

enum {
    NOTES_GENERATION = 0,
    LARGEST_CHUNK = 1 << 20,
    LONGEST_NAME = (64 << 10) - 1,
    TYPE_BITS = 6,
    TICK_BITS = 26,
};

struct chunk {
    uint64_t magic;
    uint64_t process_token;
    struct clock_pair opened;
    bool counts_cycles;         // Otherwise a tick is a nanosecond.
    bool follows_gap;           // Records were dropped since the stream's last chunk.
    _Atomic uint32_t committed; // In words. What lies beyond is never read.
    // Only the flight recorder sets these two.
    uint64_t events_before; // In the stream's earlier chunks of this capture.
    uint64_t carried_words; // These hold copies of beginnings from earlier chunks.
    uint64_t words[];
};

// A reference to a name: 0 for none, the index of the word after a RECORD_NAME's head, or the id
// of a RECORD_STRING with this bit set.
#define REGISTERED_NAME UINT32_C(0x80000000)

enum record_type {
    //                     Argument     Body
    RECORD_NAME = 1,    // length       the text and a NUL
    RECORD_CLOCK,       //              struct clock_pair
    RECORD_THREAD,      // thread id    struct thread_body
    RECORD_PUSH,        // name
    RECORD_RICH_PUSH,   // name         struct nvtx_body
    RECORD_POP,         // domain
    RECORD_START,       // name         struct start_body
    RECORD_END,         //              the range's id
    RECORD_MARK,        // name         struct nvtx_body
    RECORD_CALL_ENTER,  // name         struct enter_body
    RECORD_CALL_EXIT,   // correlation  the result
    RECORD_WHOLE_CALL,  // name         struct call_body
    RECORD_KERNEL,      // name         struct kernel_body
    RECORD_MEMCPY,      //              struct memory_body
    RECORD_MEMSET,      //              struct memory_body
    RECORD_GRAPH,       //              struct gpu_body
    RECORD_STRING,      // name         its id
    RECORD_CATEGORY,    // name         struct category_body
    RECORD_THREAD_NAME, // name         the thread's id
    RECORD_DEVICE,      // name         struct device_body
    RECORD_OPERATOR,    // name
    RECORD_OS_CALL,     // name         struct os_call_body
    RECORD_ALLOCATION,  //              struct allocation_body
    RECORD_CPU_SAMPLE,  // stack        struct cpu_sample_body
    RECORD_GPU_METRIC,  // name         struct gpu_metric_body
    RECORD_SAME_KERNEL, // place        struct same_kernel_body
};

struct thread_body {
    uint64_t is_new; // 0 where the last chunk's thread goes on.
    char name[16];
};

struct nvtx_body {
    uint32_t domain; // A registered name, or 0.
    uint32_t category;
    uint32_t color;
    uint32_t payload_type; // As NVTX numbers them.
    uint64_t payload;
};

struct start_body {
    struct nvtx_body nvtx;
    uint64_t id;
};

enum call_flag {
    CALL_DRIVER = 1,
    CALL_RUNS_KERNEL = 2, // If it succeeds, exactly one kernel follows.
    CALL_RUNS_GRAPH = 4,
    CALL_ENDS_STREAM_CAPTURE = 8,
};

struct enter_body {
    uint32_t correlation;
    uint32_t symbol : 24; // A name in this chunk.
    uint32_t flags : 8;
};

struct call_body {
    int64_t start_ns;
    int64_t end_ns;
    uint32_t thread;
    uint32_t correlation;
    uint32_t result;
    uint32_t flags;
};

// Work that had not finished lacks one time or both.
struct gpu_body {
    int64_t start_ns;
    int64_t end_ns;
    uint64_t graph_node;
    uint32_t graph;
    uint32_t correlation;
    uint32_t stream;
    uint16_t device;
    uint16_t context;
};

struct kernel_body {
    struct gpu_body gpu;
    uint32_t grid[3];
    uint16_t block[3];
    uint16_t registers;
    uint32_t static_shared;
    uint32_t dynamic_shared;
    uint32_t unused;
};

// Otherwise like the RECORD_KERNEL whose head is at `place` in the chunk's words. Fresh pages are
// most of a record's cost, and a job launches the same kernels again and again.
struct same_kernel_body {
    uint32_t duration_ns;
    uint32_t correlation;
    int64_t end_ns;
};

// Kinds are as CUPTI numbers them.
struct memory_body {
    struct gpu_body gpu;
    uint64_t bytes;
    uint32_t value;
    uint16_t source_device;
    uint16_t target_device;
    uint16_t copy_kind;
    uint16_t source_kind;
    uint32_t target_kind;
};

struct category_body {
    uint32_t domain;
    uint32_t id;
};

struct device_body {
    uint64_t memory_bytes;
    uint32_t id;
    uint32_t multiprocessors;
    uint32_t compute_major;
    uint32_t compute_minor;
    uint8_t uuid[16];
};

struct os_call_body {
    int64_t end_ticks; // Since the last RECORD_CLOCK; may be negative.
    uint64_t ticks;
    int64_t result;
};

struct allocation_body {
    int64_t ns;
    uint64_t address;
    uint64_t bytes; // 0 for a release.
    uint64_t device;
};

// A stack is its frames' names, outermost first, with a newline between them.
struct cpu_sample_body {
    int64_t ns;
    int64_t busy_ns;   // The processor time that it stands for.
    uint32_t function; // Names: of the innermost frame, and of its file.
    uint32_t module;
};

struct gpu_metric_body {
    int64_t ns;
    uint64_t device; // As in the sampler's own RECORD_DEVICE.
    double value;
};

#define WORDS_OF(type) (sizeof(type) / sizeof(uint64_t))

static inline uint64_t record_head(enum record_type type, uint64_t ticks, uint32_t argument)
{
    return (uint64_t)argument << 32 | ticks << TYPE_BITS | type;
}

static inline size_t name_words(size_t length)
{
    return length / sizeof(uint64_t) + 1;
}
