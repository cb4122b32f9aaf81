// Where the Python threads of another process are. It only reads memory, so the process runs on
// meanwhile. Closing a zeroed one does nothing.
#pragma once
#include "sample/cpu/address_space.h"
#include "sample/python/code.h"
#include "sample/python/task.h"
#include "sample/python/thread_names.h"

typedef ARRAY(struct raw_frame) raw_stack;

struct python_thread {
    uint64_t address; // Of its PyThreadState.
    uint64_t interpreter;
    uint64_t pthread;
    struct task task;
    char name[THREAD_NAME_SIZE]; // As `threading` has it; empty for the main thread, or if unknown.
    ARRAY(struct python_frame) frames; // Outermost first. Native ones have no line.
    bool holds_gil;
    bool is_torn;   // Its frames changed too fast to be read this time.
    bool has_moved; // Its frames may differ from the last reading's.
    uint32_t tag;   // The caller's. It begins as 0.

    raw_stack raw; // Outermost first, with `named` beside it.
    ARRAY(struct python_frame) named;
    bool is_listed;
    uint8_t name_attempts;
};

struct python_process {
    struct memory memory;
    struct python_runtime runtime;
    ARRAY(struct python_thread) threads;
    bool adds_native_frames; // To threads that wait in the kernel.
    bool has_own_ids;        // It is in another PID namespace.
    uint32_t readings;       // A thread that C has started may enter Python while all others sleep.
    uint64_t thread_table;   // See thread_names.h. 0 until it is found.
    struct code_cache codes;
    struct address_space space;
};

// Fails as memory_open() and python_runtime_find() do.
MUST_CHECK struct error *python_process_open(struct python_process *process, int pid);
void python_process_close(struct python_process *process);
// Brings `threads` up to date. Returns false once the process has ended or called exec.
bool python_process_read(struct python_process *process);
