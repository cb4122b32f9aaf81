// The names that the module `threading` has for another process's threads.
#pragma once
#include "sample/python/runtime.h"

enum {
    THREAD_NAME_SIZE = 128
};

// Returns the address of threading._active in that interpreter, or 0.
uint64_t find_thread_table(struct memory *memory, const struct python_layout *layout,
                           uint64_t interpreter);
// Returns false, and leaves `name` as it is, if the table has no name for that thread.
bool read_thread_name(struct memory *memory, const struct python_layout *layout, uint64_t table,
                      uint64_t pthread, char name[THREAD_NAME_SIZE]);
