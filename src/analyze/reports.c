#include "analyze/report.h"
#include "analyze/reports/sum_by_name.h"

#define SUM_BY_NAME(...)                                      \
    .select = select_sum_by_name, .build = build_sum_by_name, \
    .settings = &(const struct sum_by_name)                   \
    {                                                         \
        __VA_ARGS__                                           \
    }

// Each has a file in reports/.
extern const struct report cuda_kern_exec_sum_report;
extern const struct report nvtx_gpu_proj_sum_report;
extern const struct report nvtx_kern_sum_report;
extern const struct report cuda_gpu_trace_report;
extern const struct report cuda_api_trace_report;
extern const struct report nvtx_pushpop_trace_report;
extern const struct report nvtx_gpu_proj_trace_report;
extern const struct report gpu_time_breakdown_report;
extern const struct report step_budget_report;
extern const struct report step_sum_report;
extern const struct report batch_sum_report;
extern const struct report compile_sum_report;
extern const struct report startup_sum_report;
extern const struct report op_sum_report;
extern const struct report kernel_kind_sum_report;
extern const struct report phase_sum_report;
extern const struct report layer_sum_report;
extern const struct report op_shape_sum_report;
extern const struct report op_cpu_sum_report;
extern const struct report module_sum_report;
extern const struct report module_memory_sum_report;
extern const struct report line_sum_report;
extern const struct report roofline_sum_report;
extern const struct report critical_path_sum_report;
extern const struct report python_sample_sum_report;
extern const struct report um_sum_report;
extern const struct report cuda_kern_exec_trace_report;
extern const struct report nccl_sum_report;
extern const struct report rank_sum_report;
extern const struct report cublas_api_sum_report;
extern const struct report cudnn_api_sum_report;
extern const struct report nccl_api_sum_report;
extern const struct report cpu_sample_sum_report;
extern const struct report gpu_metrics_sum_report;
extern const struct report cuda_memory_sum_report;

const struct report *const reports[] = {
    &(const struct report){
        .name = "nvtx_sum",
        .old_name = "nvtxsum",
        .about = "Time by NVTX range",
        .kinds = RANGE_KINDS,
        .is_default = true,
        SUM_BY_NAME(.count_title = "Instances", .name_title = "Range", .shows_style = true)},
    &(const struct report){.name = "osrt_sum",
                           .old_name = "osrtsum",
                           .about = "CPU time by OS call",
                           .kinds = KIND(OS_CALL),
                           .is_default = true,
                           .is_rare = true,
                           SUM_BY_NAME(.count_title = "Num Calls", .name_title = "Name")},
    &(const struct report){.name = "cuda_api_sum",
                           .old_name = "cudaapisum",
                           .about = "CPU time by CUDA call",
                           .kinds = KIND(CUDA_CALL),
                           .is_default = true,
                           SUM_BY_NAME(.count_title = "Num Calls", .name_title = "Name")},
    &(const struct report){.name = "cuda_gpu_kern_sum",
                           .old_name = "gpukernsum",
                           .about = "GPU time by kernel",
                           .kinds = KIND(KERNEL),
                           .is_default = true,
                           SUM_BY_NAME(.count_title = "Instances", .name_title = "Name")},
    &(const struct report){.name = "cuda_gpu_mem_time_sum",
                           .old_name = "gpumemtimesum",
                           .about = "GPU time by kind of copy",
                           .kinds = KIND(MEMCPY) | KIND(MEMSET),
                           .is_default = true,
                           SUM_BY_NAME(.count_title = "Count", .name_title = "Operation")},
    &(const struct report){
        .name = "cuda_gpu_mem_size_sum",
        .old_name = "gpumemsizesum",
        .about = "Bytes by kind of copy",
        .kinds = KIND(MEMCPY) | KIND(MEMSET),
        .is_default = true,
        SUM_BY_NAME(.count_title = "Count", .name_title = "Operation", .of_bytes = true)},
    &(const struct report){
        .name = "cuda_gpu_sum",
        .old_name = "gpusum",
        .about = "GPU time by kernel and kind of copy",
        .kinds = KIND(KERNEL) | KIND(MEMCPY) | KIND(MEMSET),
        SUM_BY_NAME(.count_title = "Instances", .name_title = "Operation", .shows_category = true)},
    &(const struct report){
        .name = "cuda_api_gpu_sum",
        .old_name = "apigpusum",
        .about = "Time by CUDA call, kernel and kind of copy",
        .kinds = KINDS(CUDA_CALL, KERNEL, MEMCPY, MEMSET),
        SUM_BY_NAME(.count_title = "Instances", .name_title = "Operation", .shows_category = true)},
    &(const struct report){
        .name = "cuda_gpu_kern_gb_sum",
        .old_name = "gpukerngbsum",
        .about = "GPU time by kernel, grid and block",
        .kinds = KIND(KERNEL),
        .needs_events = true,
        SUM_BY_NAME(.count_title = "Instances", .name_title = "Name", .shows_grid = true)},
    &(const struct report){.name = "nvtx_pushpop_sum",
                           .old_name = "nvtxppsum",
                           .about = "Time by push/pop range",
                           .kinds = KIND(NVTX_PUSHPOP),
                           SUM_BY_NAME(.count_title = "Instances", .name_title = "Range")},
    &(const struct report){.name = "nvtx_startend_sum",
                           .old_name = "nvtxsesum",
                           .about = "Time by start/end range",
                           .kinds = KIND(NVTX_STARTEND),
                           SUM_BY_NAME(.count_title = "Instances", .name_title = "Range")},
    &cuda_kern_exec_sum_report,
    &cuda_kern_exec_trace_report,
    &um_sum_report,
    &nvtx_gpu_proj_sum_report,
    &nvtx_kern_sum_report,
    &cuda_gpu_trace_report,
    &cuda_api_trace_report,
    &nvtx_pushpop_trace_report,
    &nvtx_gpu_proj_trace_report,
    &gpu_time_breakdown_report,
    &step_budget_report,
    &step_sum_report,
    &batch_sum_report,
    &compile_sum_report,
    &startup_sum_report,
    &op_sum_report,
    &kernel_kind_sum_report,
    &phase_sum_report,
    &layer_sum_report,
    &op_shape_sum_report,
    &op_cpu_sum_report,
    &module_sum_report,
    &module_memory_sum_report,
    &line_sum_report,
    &roofline_sum_report,
    &critical_path_sum_report,
    &python_sample_sum_report,
    &nccl_sum_report,
    &rank_sum_report,
    &cublas_api_sum_report,
    &cudnn_api_sum_report,
    &nccl_api_sum_report,
    &cpu_sample_sum_report,
    &gpu_metrics_sum_report,
    &cuda_memory_sum_report,
    NULL,
};
