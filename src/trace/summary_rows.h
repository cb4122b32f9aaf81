// The structs of the facts that summary_rows.def declares.
#pragma once
#include "trace/schema.h"

#include <string.h>

// clang-format off
#define ROW(row, table) struct row {
#define SHARED(row, member, field) int64_t member;
#define OWN(row, member, number, type) int64_t member;
#define END_ROW };
#include "trace/summary_rows.def"
// clang-format on

// The table of each struct: TABLE_OF_step is EVENT_SUMMARY_STEP.
enum {
#define ROW(row, table) TABLE_OF_##row = EVENT_SUMMARY_##table,
#define SHARED(...)
#define OWN(...)
#define END_ROW
#include "trace/summary_rows.def"
};

// A member of the type REAL holds the bits of a double.
static inline int64_t bits_of_real(double real)
{
    int64_t bits;
    memcpy(&bits, &real, sizeof bits);
    return bits;
}

static inline double real_from_bits(int64_t bits)
{
    double real;
    memcpy(&real, &bits, sizeof real);
    return real;
}
