// The little of NVML that warpline uses, so that building needs no CUDA toolkit.
#pragma once
#include <stdint.h>

#define NVML_LIBRARY "libnvidia-ml.so.1"

enum {
    NVML_OK = 0,
    NVML_NOT_SUPPORTED = 3,
    NVML_NO_PERMISSION = 4,
    NVML_MIG_ON = 1,
};

struct nvml_utilization {
    unsigned gpu;
    unsigned memory;
};
