// Memory that is given out piece by piece and freed all at once. Pieces never move.
// A zeroed arena is empty. One thread at a time may use it.
#pragma once
#include "base/error.h"
#include "base/str.h"

struct arena {
    struct arena_block *blocks;
    size_t used; // Of the newest block.
};

void arena_deinit(struct arena *arena);
// These three return NULL without memory.
void *arena_allocate(struct arena *arena, size_t size); // Zeroed and aligned for any type.
char *arena_copy(struct arena *arena, struct str text); // Adds a NUL.
PRINTF_LIKE(2) char *arena_format(struct arena *arena, const char *format, ...);
