// Two GPUs, in the other order than the simulated CUDA has them. NVML_FAULT may be "hot", where
// the first is throttled from its third sample on, "mig", "hang" or "crash".
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    NOT_SUPPORTED = 3,
    RESERVED_BYTES = 480 << 20
};

static struct gpu {
    unsigned index;
    unsigned samples;
} gpus[2] = {{0}, {.index = 1}};

static int has_fault(const char *name)
{
    const char *fault = getenv("NVML_FAULT");
    return fault && strcmp(fault, name) == 0;
}

static int is_throttled(const struct gpu *gpu)
{
    return has_fault("hot") && gpu->index == 0 && gpu->samples > 2;
}

int nvmlInit_v2(void)
{
    return 0;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = 2;
    return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, struct gpu **gpu)
{
    *gpu = &gpus[index];
    return 0;
}

int nvmlDeviceGetUUID(struct gpu *gpu, char *text, unsigned size)
{
    snprintf(text, size, "GPU-%02x000000-0000-0000-0000-000000000000", 2 - gpu->index);
    return 0;
}

int nvmlDeviceGetName(struct gpu *gpu, char *text, unsigned size)
{
    snprintf(text, size, "Stand-in GPU %u", gpu->index);
    return 0;
}

int nvmlDeviceGetUtilizationRates(struct gpu *gpu, unsigned rates[2])
{
    while (has_fault("hang"))
        pause();
    if (has_fault("crash"))
        raise(SIGKILL);
    gpu->samples++;
    rates[0] = 90 - gpu->index;
    rates[1] = 40;
    return has_fault("mig") ? NOT_SUPPORTED : 0;
}

int nvmlDeviceGetMemoryInfo(struct gpu *gpu, uint64_t bytes[3])
{
    bytes[0] = UINT64_C(80) << 30;
    bytes[2] = ((uint64_t)(1 + gpu->index) << 30) + RESERVED_BYTES;
    bytes[1] = bytes[0] - bytes[2];
    return 0;
}

int nvmlDeviceGetMemoryInfo_v2(struct gpu *gpu, uint64_t words[5])
{
    words[1] = UINT64_C(80) << 30;
    words[2] = RESERVED_BYTES;
    words[4] = (uint64_t)(1 + gpu->index) << 30;
    words[3] = words[1] - words[2] - words[4];
    return (uint32_t)words[0] != 0x2000028;
}

int nvmlDeviceGetPowerUsage(struct gpu *gpu, unsigned *milliwatts)
{
    *milliwatts = 350500 + 1000 * gpu->index;
    return 0;
}

int nvmlDeviceGetClockInfo(struct gpu *gpu, int clock, unsigned *megahertz)
{
    *megahertz = clock == 2 ? 2619 : is_throttled(gpu) ? 990 : 1980;
    return 0;
}

int nvmlDeviceGetTemperature(struct gpu *gpu, int sensor, unsigned *degrees)
{
    *degrees = is_throttled(gpu) ? 91 : 60;
    return sensor ? NOT_SUPPORTED : 0;
}

int nvmlDeviceGetCurrentClocksThrottleReasons(struct gpu *gpu, uint64_t *reasons)
{
    *reasons = is_throttled(gpu) ? 0x20 : 0x1; // The second says only that it is idle.
    return 0;
}

int nvmlGpmSampleAlloc(unsigned **sample)
{
    *sample = calloc(1, sizeof **sample);
    return !*sample;
}

int nvmlGpmSampleFree(unsigned *sample)
{
    free(sample);
    return 0;
}

// Only the first GPU is a Hopper.
int nvmlGpmSampleGet(struct gpu *gpu, unsigned *sample)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    *sample = (unsigned)(now.tv_sec * 1000000 + now.tv_nsec / 1000);
    return gpu->index ? NOT_SUPPORTED : 0;
}

struct request {
    unsigned version, count;
    unsigned *earlier, *later;
    struct {
        unsigned id;
        int result;
        double value;
        char *texts[3];
    } metrics[];
};

int nvmlGpmMetricsGet(struct request *request)
{
    for (unsigned i = 0; i < request->count; i++) {
        request->metrics[i].result = 0;
        // Samples that are not more than 100 ms apart give nonsense.
        int is_sound = (int)(*request->later - *request->earlier) > 100000;
        request->metrics[i].value = is_sound ? 5.0 * request->metrics[i].id : 999;
    }
    return request->version != 1;
}

// PyTorch's allocator needs the rest, for expandable segments and for when memory runs out.
int nvmlDeviceGetHandleByPciBusId_v2(const char *bus, struct gpu **gpu)
{
    (void)bus;
    *gpu = &gpus[0];
    return 0;
}

#define UNSUPPORTED(name)     \
    int name(void)            \
    {                         \
        return NOT_SUPPORTED; \
    }
UNSUPPORTED(nvmlDeviceGetComputeRunningProcesses)
UNSUPPORTED(nvmlDeviceGetNvLinkRemoteDeviceType)
UNSUPPORTED(nvmlDeviceGetNvLinkRemotePciInfo_v2)
UNSUPPORTED(nvmlSystemGetCudaDriverVersion_v2)
