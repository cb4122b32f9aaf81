// What the kernel and the container let this user do.
#include "doctor/checks/checks.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    PERFMON_CAPABILITY = 38 // Linux 5.8
};

static bool has_capability(int number)
{
    return strtoull(peek_field("/proc/self/status", "CapEff:"), NULL, 16) >> number & 1;
}

static bool has_seccomp_filter(void)
{
    return strcmp(peek_field("/proc/self/status", "Seccomp:"), "2") == 0;
}

static bool is_gvisor(void)
{
    const char *version = peek("/proc/version");
    return strstr(version, "Sun Jan 10 15:06:54 PST 2016") || strstr(version, "-gvisor");
}

void check_sandbox(const struct examination *exam)
{
    const char *label = peek("/proc/self/attr/current");
    if (is_gvisor())
        tell(exam, CHECK_WARN, "Run runsc with --nvproxy-allowed-driver-capabilities=all,profiling",
             "this is gVisor, which has no perf events and filters the driver's calls");
    else
        tell(exam, CHECK_OK, "",
             "user %u; seccomp filter: %s; AppArmor or SELinux label: %s; SYS_ADMIN: %s; PERFMON: "
             "%s. Tracing needs no capability",
             (unsigned)geteuid(), has_seccomp_filter() ? "on" : "off", *label ? label : "none",
             has_capability(CAP_SYS_ADMIN) ? "yes" : "no",
             has_capability(PERFMON_CAPABILITY) ? "yes" : "no");
}

void check_cpu_sampling(const struct examination *exam)
{
    struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof event,
                                    .config = PERF_COUNT_SW_TASK_CLOCK,
                                    .disabled = true,
                                    .exclude_kernel = true,
                                    .exclude_hv = true};
    const char *level = peek("/proc/sys/kernel/perf_event_paranoid");
    const char *meaning = "there are no CPU stacks. Tracing is not affected";
    tell_if_stuck(exam, CHECK_WARN, "Use --sample=none",
                  "a seccomp filter kills perf_event_open, so %s", meaning);
    int code = syscall(SYS_perf_event_open, &event, 0, -1, -1, 0) < 0 ? errno : 0;
    if (!code)
        tell(exam, CHECK_OK, "", "perf_event_open works (perf_event_paranoid is %s)", level);
    else if (code == EACCES && strtol(level, NULL, 10) > 2)
        tell(exam, CHECK_WARN,
             "On the host, `sysctl kernel.perf_event_paranoid=2`; or use --sample=none",
             "perf_event_paranoid is %s, above 2, so %s", level, meaning);
    else if (has_seccomp_filter() && !is_gvisor())
        tell(
            exam, CHECK_WARN,
            "Pod: securityContext: {capabilities: {add: [PERFMON]}}. Docker: --cap-add PERFMON. Or "
            "use --sample=none",
            "a seccomp filter refuses perf_event_open (%s), so %s", strerror(code), meaning);
    else
        tell(exam, CHECK_WARN, "Use --sample=none", "perf_event_open fails (%s), so %s",
             strerror(code), meaning);
}

void check_gpu_counters(const struct examination *exam)
{
    const char *admin_only = peek_field("/proc/driver/nvidia/params", "RmProfilingAdminOnly:");
    if (!*admin_only)
        tell(exam, CHECK_SKIP, "", "the driver's parameters are not here");
    else if (strcmp(admin_only, "0") == 0 || has_capability(CAP_SYS_ADMIN))
        tell(exam, CHECK_OK, "", "this user may read the GPU's counters");
    else
        tell(exam, CHECK_WARN,
             "Only for nsys's GPU metrics. Pod: securityContext: {capabilities: {add: "
             "[SYS_ADMIN]}}. "
             "Docker: --cap-add SYS_ADMIN. Host: NVreg_RestrictProfilingToAdminUsers=0",
             "the GPU's counters are for administrators (ERR_NVGPUCTRPERM). The native engine does "
             "not use them");
}
