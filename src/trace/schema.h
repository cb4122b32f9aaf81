// What an event is: a kind, and an integer for each field that its kind has.
// The numbers of kinds, fields and values are stored in files: add at the end, and never reuse one.
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum event_kind {
    EVENT_KERNEL,
    EVENT_MEMCPY,
    EVENT_MEMSET,
    EVENT_GRAPH,     // A whole graph's run, where its kernels were not traced one by one.
    EVENT_CUDA_CALL, // Runtime and driver calls.
    EVENT_NVTX_PUSHPOP,
    EVENT_NVTX_STARTEND,
    EVENT_NVTX_MARK,
    // Work whose end was not seen has kinds of its own, which keeps it out of every statistic.
    // An open range or call lasts until the end of the capture.
    EVENT_OPEN_RANGE,
    EVENT_OPEN_CALL,
    EVENT_UNFINISHED_GPU,
    EVENT_OS_CALL,
    EVENT_OPERATOR, // A framework's operator, such as aten::mm.
    // One sample of a quantity, which holds until the next. Its name ends in its unit, as in
    // "Power (W)"; its device is NO_DEVICE unless it is a GPU's; its value is a payload.
    EVENT_COUNTER,
    // Not events, but the rows of a summary, which stand for events that are no longer at hand.
    EVENT_SUMMARY_TALLY,
    EVENT_SUMMARY_DEVICE,
    EVENT_SUMMARY_STEP,
    EVENT_SUMMARY_COLLECTIVE,
    EVENT_SUMMARY_FINDING,
    // Where a thread was at one moment. Its name is the function and its domain that function's
    // file; its symbol is the stack, outermost first, a frame a line; its value is the
    // nanoseconds of processor time that it stands for.
    EVENT_CPU_SAMPLE,
    EVENT_KIND_COUNT
};

// A field that the source did not give reads 0.
enum field {
    FIELD_START, // Nanoseconds from the trace's origin; may be negative.
    FIELD_DURATION,
    FIELD_NAME,        // A name id. Kernel names are as recorded, so often mangled.
    FIELD_PROCESS,     // An index into the trace's processes.
    FIELD_THREAD,      // The system's thread id.
    FIELD_CORRELATION, // Joins GPU work to its call, within one process.
    FIELD_DEVICE,      // As the process numbers its devices.
    FIELD_CONTEXT,
    FIELD_STREAM,
    FIELD_GRAPH,
    FIELD_GRAPH_NODE,
    FIELD_GRID_X,
    FIELD_GRID_Y,
    FIELD_GRID_Z,
    FIELD_BLOCK_X,
    FIELD_BLOCK_Y,
    FIELD_BLOCK_Z,
    FIELD_REGISTERS,
    FIELD_STATIC_SHARED, // Bytes.
    FIELD_DYNAMIC_SHARED,
    FIELD_BYTES,         // Of a collective: the larger of this rank's input and output.
    FIELD_COPY_KIND,     // enum copy_kind
    FIELD_SOURCE_MEMORY, // enum memory_kind
    FIELD_TARGET_MEMORY,
    FIELD_SOURCE_DEVICE, // Of a peer copy.
    FIELD_TARGET_DEVICE,
    FIELD_VALUE,  // What a memset wrote; the bits of an NVTX payload.
    FIELD_RESULT, // What a call returned.
    FIELD_API,    // enum cuda_api
    FIELD_SYMBOL, // A name id: the kernel that a call launched, where known.
    FIELD_DOMAIN, // A name id: the NVTX domain, empty for the default one.
    FIELD_CATEGORY,
    FIELD_COLOR,        // ARGB.
    FIELD_PAYLOAD_TYPE, // enum payload_type
    FIELD_END_THREAD,   // Where a start/end range ended.
    FIELD_ENDED_KIND,   // enum event_kind: what an open or unfinished event would have been.
    // A communication kernel has these two and FIELD_BYTES, where the source gives them.
    FIELD_COLLECTIVE, // A name id: the operation as the source spells it, such as "allreduce".
    FIELD_GROUP_SIZE, // The number of ranks that take part.
    // The figures of a summary's rows. docs/format.md says what each kind keeps in them.
    FIELD_FIGURE_1,
    FIELD_FIGURE_2,
    FIELD_FIGURE_3,
    FIELD_FIGURE_4,
    FIELD_FIGURE_5,
    FIELD_FIGURE_6,
    FIELD_FIGURE_7,
    FIELD_COUNT
};

enum copy_kind {
    COPY_UNKNOWN,
    COPY_HOST_TO_DEVICE,
    COPY_DEVICE_TO_HOST,
    COPY_HOST_TO_ARRAY,
    COPY_ARRAY_TO_HOST,
    COPY_ARRAY_TO_ARRAY,
    COPY_ARRAY_TO_DEVICE,
    COPY_DEVICE_TO_ARRAY,
    COPY_DEVICE_TO_DEVICE,
    COPY_HOST_TO_HOST,
    COPY_PEER_TO_PEER,
    COPY_UNIFIED_HOST_TO_DEVICE,
    COPY_UNIFIED_DEVICE_TO_HOST,
    COPY_UNIFIED_DEVICE_TO_DEVICE,
};

enum memory_kind {
    MEMORY_UNKNOWN,
    MEMORY_PAGEABLE,
    MEMORY_PINNED,
    MEMORY_DEVICE,
    MEMORY_ARRAY,
    MEMORY_MANAGED,
    MEMORY_DEVICE_STATIC,
    MEMORY_MANAGED_STATIC,
};

enum cuda_api {
    API_RUNTIME,
    API_DRIVER
};

enum payload_type {
    PAYLOAD_NONE,
    PAYLOAD_UINT64,
    PAYLOAD_INT64,
    PAYLOAD_DOUBLE,
    PAYLOAD_UINT32,
    PAYLOAD_INT32,
    PAYLOAD_FLOAT,
};

// A payload as a number. One without a type is a signed integer.
double payload_value(int64_t type, int64_t bits);

enum {
    NO_DEVICE = -1
};

typedef uint64_t field_set;
#define FIELD_BIT(field) ((field_set)1 << (field))
#ifdef __APPLE__ // Its math.h makes a macro of a name that FIELDS takes.
#include <math.h>
#undef DOMAIN
#endif
// FIELDS(START, NAME) is the set of FIELD_START and FIELD_NAME. It takes up to four.
#define FIELDS(...) FIELDS_PADDED(__VA_ARGS__, COUNT, COUNT, COUNT, COUNT)
#define FIELDS_PADDED(a, b, c, d, ...)                                                             \
    ((FIELD_BIT(FIELD_##a) | FIELD_BIT(FIELD_##b) | FIELD_BIT(FIELD_##c) | FIELD_BIT(FIELD_##d)) & \
     ALL_FIELDS)
#define ALL_FIELDS (FIELD_BIT(FIELD_COUNT) - 1)
#define NAME_FIELDS FIELDS(NAME, SYMBOL, DOMAIN, COLLECTIVE) // Those that hold name ids.

// Runs its body once for each bit of `set`, lowest first.
#define FOR_EACH_BIT(index, set)                                                    \
    for (uint64_t index##_left = (set), index;                                      \
         index##_left && ((index) = (uint64_t)__builtin_ctzll(index##_left), true); \
         index##_left &= index##_left - 1)

struct event_schema {
    const char *name; // The key in `info --json`.
    field_set fields;
};

extern const struct event_schema event_schemas[EVENT_KIND_COUNT];
extern const char *const field_names[FIELD_COUNT];

typedef uint64_t kind_set;
#define KIND(name) ((kind_set)1 << EVENT_##name)
#define GPU_KINDS (KIND(KERNEL) | KIND(MEMCPY) | KIND(MEMSET) | KIND(GRAPH))
#define RANGE_KINDS (KIND(NVTX_PUSHPOP) | KIND(NVTX_STARTEND))
#define UNENDED_KINDS (KIND(OPEN_RANGE) | KIND(OPEN_CALL) | KIND(UNFINISHED_GPU))
#define SUMMARY_KINDS                                                                             \
    (KIND(SUMMARY_TALLY) | KIND(SUMMARY_DEVICE) | KIND(SUMMARY_STEP) | KIND(SUMMARY_COLLECTIVE) | \
     KIND(SUMMARY_FINDING))
#define RECORDED_KINDS ((KIND(KIND_COUNT) - 1) & ~SUMMARY_KINDS)

// nsys's words for these values, such as "Host-to-Device" and "Pageable".
const char *copy_kind_label(int64_t kind);
const char *memory_kind_label(int64_t kind);

// One event, as a row. Only the fields of its kind are looked at.
struct event {
    int64_t values[FIELD_COUNT];
};
