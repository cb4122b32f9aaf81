// Decodes CPython's line tables and texts. The bytes may be torn, so nothing in them is trusted.
#pragma once
#include "cpython/layout.h"

// The line of the instruction at `index`, counted in bytes before 3.10 and then in two-byte
// units. 0 if it has none.
uint32_t python_line_of(const struct python_layout *layout, const unsigned char *table, size_t size,
                        int32_t first_line, int64_t index);

// Where a str keeps its characters.
struct python_text {
    size_t offset; // From the object's start; 0 if they lie elsewhere.
    size_t length;
    size_t width;
};

// `head` holds the object up to its state.
struct python_text python_text_find(const struct python_layout *layout, const unsigned char *head);
// Writes as much as fits in `size` bytes as UTF-8, with a NUL.
void python_text_encode(const void *characters, struct python_text text, char *out, size_t size);
