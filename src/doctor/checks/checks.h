#pragma once
#include "doctor/check.h"

#define WHOLE_GPU_FIX                                                                              \
    "Ask for a whole GPU. Pod: resources: {limits: {nvidia.com/gpu: 1}}, with no sharing layer's " \
    "resources. Docker: --gpus all"
#define NO_GPU_FIX "For CUDA, pod: resources: {limits: {nvidia.com/gpu: 1}}. Docker: --gpus all"

// Puts the real path of the libcuda.so.1 that a job would load in `path`, without loading it.
bool resolve_libcuda(struct text *path);

void check_driver(const struct examination *exam);
void check_visible_devices(const struct examination *exam);
void check_cuda_start(const struct examination *exam);
void check_nvml(const struct examination *exam);
void check_mps(const struct examination *exam);
void check_cupti(const struct examination *exam);
void check_interposers(const struct examination *exam);
void check_other_profilers(const struct examination *exam);
void check_cpu_sampling(const struct examination *exam);
void check_sandbox(const struct examination *exam);
void check_gpu_counters(const struct examination *exam);
void check_session_folder(const struct examination *exam);
void check_output_folder(const struct examination *exam);
void check_temporary_folder(const struct examination *exam);
void check_clock(const struct examination *exam);
void check_live_nvtx(const struct examination *exam);
void check_live_cuda(const struct examination *exam);
void check_live_nsys(const struct examination *exam);
