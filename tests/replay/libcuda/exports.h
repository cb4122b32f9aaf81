// What the files that imitate NVIDIA's libraries share. They declare NVIDIA's types for themselves,
// as CUDA 13 has them, so that building needs no toolkit.
#pragma once
#include "device.h"

#define EXPORT __attribute__((visibility("default")))

// A function whose arguments do not matter here.
#define GIVES(function, result) \
    EXPORT int function(void)   \
    {                           \
        return result;          \
    }
#define SUCCEEDS(function) GIVES(function, 0)

// One that only gives a handle, which nothing looks into.
#define CREATES(function)              \
    EXPORT int function(void **handle) \
    {                                  \
        static char object;            \
        *handle = &object;             \
        return 0;                      \
    }

enum {
    CUDA_VERSION = 13020
};

struct dim3 {
    uint32_t x, y, z;
};

static inline struct task kernel_task(const char *name, struct dim3 grid, struct dim3 block,
                                      size_t shared_bytes)
{
    return (struct task){.work = {.kind = KIND_KERNEL,
                                  .name = name,
                                  .grid = {grid.x, grid.y, grid.z},
                                  .block = {block.x, block.y, block.z},
                                  .dynamic_shared = (uint32_t)shared_bytes}};
}

// The attribute's value for the simulated GPU, which has an H100's limits.
int device_attribute(int attribute);
