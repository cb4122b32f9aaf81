// Finds the symbols by which a CPython is known, in a program or library of another process.
#pragma once
#include "sample/python/memory.h"

// Their addresses in that process; 0 for one that it lacks.
struct python_symbols {
    uint64_t runtime;
    uint64_t version; // From 3.11.
    uint64_t new_in_3_8;
    uint64_t new_in_3_9;
    uint64_t new_in_3_10;
    uint64_t traces_references;
};

// From what the object exports, as it lies in memory: its file may have been deleted or replaced.
struct python_symbols exported_python_symbols(struct memory *memory, uint64_t mapped_at);
// From the full table in the program's file, for a Python that is wholly static.
struct python_symbols static_python_symbols(struct memory *memory, uint64_t mapped_at);
