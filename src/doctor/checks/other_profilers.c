// CUPTI serves the first tool that asks, and no other.
#include "doctor/checks/checks.h"

#include <stdio.h>

static const struct {
    const char *variable;
    const char *tool;
} telltales[] = {
    {"CUDA_INJECTION64_PATH", "another CUDA tool"},
    {"NVTX_INJECTION64_PATH", "another NVTX tool"},
    {"NSYS_PROFILING_SESSION_ID", "nsys"},
    {"NV_NSIGHT_INJECTION_PORT_BASE", "Nsight Compute"},
    {"KINETO_USE_DAEMON", "torch.profiler, on demand"},
    {"TLLM_TORCH_PROFILE_TRACE", "torch.profiler, in TensorRT-LLM"},
};

static const char *const injectors[] = {"libPreRunProcessInjector.so", "libNsightProcessHook.so"};

void check_other_profilers(const struct examination *exam)
{
    bool has_any = false;
    for (size_t i = 0; i < COUNT_OF(telltales); i++) {
        struct str value = str_from(variable(telltales[i].variable));
        if (!value.length || str_contains(value, "/libwarpline-"))
            continue;
        char fix[96];
        snprintf(fix, sizeof fix, "Use one tool at a time: unset %s", telltales[i].variable);
        bool is_library = str_ends_with(str_from(telltales[i].variable), "_PATH");
        tell(
            exam, CHECK_WARN, fix,
            "%s is set%s%s, which means %s. Only the first tool gets CUPTI; the next gets error 39",
            telltales[i].variable, is_library ? " to " : "", is_library ? value.bytes : "",
            telltales[i].tool);
        has_any = true;
    }
    for (size_t i = 0; i < COUNT_OF(injectors); i++) {
        if (!strstr(variable("LD_PRELOAD"), injectors[i]) &&
            !strstr(peek("/etc/ld.so.preload"), injectors[i]) &&
            !(i == 0 && exists("/mnt/nv/bin/libPreRunProcessInjector.so")))
            continue;
        tell(
            exam, CHECK_FAIL,
            "Remove the label nvidia-devtools-sidecar-injector or nvidia-nsight-profile from the "
            "pod and its namespace",
            "NVIDIA's injector (%s) is in this pod: a process that it matches may exit with status "
            "1 and no output",
            injectors[i]);
        has_any = true;
    }
    if (!has_any)
        tell(exam, CHECK_OK, "", "no other profiler is injected");
}
