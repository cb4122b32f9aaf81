#include "doctor/checks/checks.h"

const struct check checks[] = {
    {"driver", check_driver},
    {"visible-devices", check_visible_devices},
    {"cuda-start", check_cuda_start},
    {"nvml", check_nvml},
    {"mps", check_mps},
    {"cupti", check_cupti},
    {"interposers", check_interposers},
    {"other-profilers", check_other_profilers},
    {"sandbox", check_sandbox},
    {"cpu-sampling", check_cpu_sampling},
    {"gpu-counters", check_gpu_counters},
    {"session-folder", check_session_folder},
    {"output-folder", check_output_folder},
    {"temporary-folder", check_temporary_folder},
    {"clock", check_clock},
    {"live-nvtx", check_live_nvtx},
    {"live-cuda", check_live_cuda},
    {"live-nsys", check_live_nsys},
    {0},
};
