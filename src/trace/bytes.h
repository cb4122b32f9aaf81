// Variable-length integers, and the one bounds-checked cursor through which they are read.
#pragma once
#include "base/text.h"

static inline uint64_t zigzag(int64_t value)
{
    return (uint64_t)value << 1 ^ (uint64_t)(value >> 63);
}

static inline int64_t unzigzag(uint64_t value)
{
    return (int64_t)(value >> 1 ^ -(value & 1));
}

void put_number(struct text *out, int64_t value);
void put_bytes(struct text *out, struct str bytes); // Their length, then themselves.

// Reading past the end gives zeros and empty texts, and sets `overrun`.
struct cursor {
    struct str rest;
    bool overrun;
};

int64_t take_number(struct cursor *cursor);
struct str take_bytes(struct cursor *cursor);
