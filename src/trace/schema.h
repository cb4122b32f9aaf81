// A trace's tables and their columns, as tables.def and columns.def declare them. An event is a row
// of the table of its kind, and has an integer for each of that table's columns.
#pragma once
#include "trace/values.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __APPLE__ // Its math.h makes a macro of a column's name.
#include <math.h>
#undef DOMAIN
#endif

enum event_kind {
#define TABLE(kind, ...) EVENT_##kind,
#include "trace/tables.def"
#undef TABLE
    EVENT_KIND_COUNT
};

// A column's stored number.
enum field {
#define COLUMN(field, number, ...) FIELD_##field = (number),
#include "trace/columns.def"
#undef COLUMN
    FIELD_COUNT = 64
};

typedef uint64_t kind_set;
typedef uint64_t field_set;

// The union of `bit(NAME)` for up to eight names. A ninth does not compile.
#define BITS_OF(bit, ...)                                                           \
    (BITS_PICK(__VA_ARGS__, BITS_8, BITS_7, BITS_6, BITS_5, BITS_4, BITS_3, BITS_2, \
               BITS_1, )(bit, __VA_ARGS__))
#define BITS_PICK(a, b, c, d, e, f, g, h, chosen, ...) chosen
#define BITS_1(bit, name) bit(name)
#define BITS_2(bit, name, ...) bit(name) | BITS_1(bit, __VA_ARGS__)
#define BITS_3(bit, name, ...) bit(name) | BITS_2(bit, __VA_ARGS__)
#define BITS_4(bit, name, ...) bit(name) | BITS_3(bit, __VA_ARGS__)
#define BITS_5(bit, name, ...) bit(name) | BITS_4(bit, __VA_ARGS__)
#define BITS_6(bit, name, ...) bit(name) | BITS_5(bit, __VA_ARGS__)
#define BITS_7(bit, name, ...) bit(name) | BITS_6(bit, __VA_ARGS__)
#define BITS_8(bit, name, ...) bit(name) | BITS_7(bit, __VA_ARGS__)

#define FIELD_BIT(field) ((field_set)1 << (field))
#define NAMED_FIELD_BIT(name) FIELD_BIT(FIELD_##name)
// FIELDS(START, NAME) is the set of FIELD_START and FIELD_NAME.
#define FIELDS(...) BITS_OF(NAMED_FIELD_BIT, __VA_ARGS__)
#define ALL_FIELDS (~(field_set)0)

#define KIND_BIT(kind) ((kind_set)1 << (kind))
#define KIND(name) KIND_BIT(EVENT_##name)
#define KINDS(...) BITS_OF(KIND, __VA_ARGS__)
#define ALL_KINDS (KIND_BIT(EVENT_KIND_COUNT) - 1)
#define GPU_KINDS KINDS(KERNEL, MEMCPY, MEMSET, GRAPH)
#define RANGE_KINDS KINDS(NVTX_PUSHPOP, NVTX_STARTEND)
#define SYNC_KINDS KINDS(SYNC, EVENT_RECORD)
#define DUMP_KINDS KINDS(COLLECTIVE_ENTRY, PROCESS_GROUP)
#define MEMORY_KINDS KINDS(TENSOR_MEMORY, ALLOCATOR_EVENT, ALLOCATOR_SEGMENT, ALLOCATOR_BLOCK)
#define UNENDED_KINDS kinds_with(UNENDED)
#define SUMMARY_KINDS kinds_with(IN_SUMMARY)
#define RECORDED_KINDS (ALL_KINDS & ~SUMMARY_KINDS)

// Runs its body once for each bit of `set`, lowest first.
#define FOR_EACH_BIT(index, set)                                                    \
    for (uint64_t index##_left = (set), index;                                      \
         index##_left && ((index) = (uint64_t)__builtin_ctzll(index##_left), true); \
         index##_left &= index##_left - 1)

enum table_trait {
    TIMED = 1 << 0, // It has a start.
    LASTS = 1 << 1, // It has a start and a duration.
    NAMED = 1 << 2,
    ON_THREAD = 1 << 3,
    ON_GPU = 1 << 4,
    FROM_NVTX = 1 << 5,
    UNENDED = 1 << 6,
    ANNOTATES = 1 << 7,  // It tells of other events, and does not widen the trace's span.
    IN_SUMMARY = 1 << 8, // Nor does this.
};

enum column_type {
    TYPE_INTEGER,
    TYPE_ID,       // An integer for which 0 means absent.
    TYPE_INDEX,    // A number from 0, stored plus one, so that 0 means absent.
    TYPE_TIME,     // Nanoseconds from the trace's origin; may be negative.
    TYPE_DURATION, // Nanoseconds; never negative.
    TYPE_BYTES,
    TYPE_REAL,    // The bits of a double.
    TYPE_PROCESS, // An index into the trace's processes.
    TYPE_TEXT,    // A name id; absent if empty.
    TYPE_LIST,    // The same, of a text in the form of lists.h.
    TYPE_STACK,   // A stack id; absent if 0.
    TYPE_COUNT
};

struct column_schema {
    const char *name;
    enum field field;
    enum column_type type;
    unsigned traits; // The tables with any of these have it,
    kind_set kinds;  // and so do these.
    bool rises;      // Each value lies near the one before, which storing makes use of.
    bool is_shown;   // The timeline shows it. Only for values that many events share.
};

struct event_schema {
    const char *name; // The key in `info --json`.
    unsigned traits;
    field_set fields;
    field_set of_type[TYPE_COUNT];
    const struct column_schema *columns[FIELD_COUNT]; // NULL where the table has none.
};

// Filled before main() begins, and only read after that.
extern struct event_schema event_schemas[EVENT_KIND_COUNT];
extern const struct column_schema column_schemas[];
extern const size_t column_schema_count;

kind_set kinds_with(unsigned traits); // Those with any of them.

// The columns that hold name ids.
static inline field_set name_fields(enum event_kind kind)
{
    return event_schemas[kind].of_type[TYPE_TEXT] | event_schemas[kind].of_type[TYPE_LIST];
}

static inline bool widens_span(enum event_kind kind)
{
    return !(event_schemas[kind].traits & (ANNOTATES | IN_SUMMARY));
}

// One event, as a row. Only the fields of its kind are looked at.
struct event {
    int64_t values[FIELD_COUNT];
};
