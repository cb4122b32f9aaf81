// cuDNN's backend interface: every graph has one engine, which needs no workspace and is one
// kernel.
#include "../job/util.h"
#include "exports.h"

#include <stdlib.h>
#include <string.h>

enum {
    TYPE_INT64 = 3,
    TYPE_NUMERICAL_NOTE = 11,
    TYPE_DESCRIPTOR = 15,
    TYPE_BEHAVIOR_NOTE = 19,
    TYPE_INT32 = 23,
    ATTRIBUTE_KNOB_CHOICES = 302,
    ATTRIBUTE_KNOB_INFO = 1302,
};

struct handle {
    void *stream;
};

static int run(const struct handle *handle, const char *kernel)
{
    struct task task =
        kernel_task(kernel, (struct dim3){GPU_MULTIPROCESSORS, 1, 1}, (struct dim3){384, 1, 1}, 0);
    return stream_submit(DRIVER(cuLaunchKernelEx), handle->stream, &task);
}

// NOLINTBEGIN(misc-unused-parameters): the signatures are the library's.

EXPORT int cudnnCreate(struct handle **handle)
{
    *handle = need(calloc(1, sizeof **handle));
    return 0;
}

EXPORT int cudnnSetStream(struct handle *handle, void *stream)
{
    handle->stream = stream;
    return 0;
}

EXPORT int cudnnGetStream(struct handle *handle, void **stream)
{
    *stream = handle->stream;
    return 0;
}

EXPORT int cudnnBackendCreateDescriptor(int type, void **descriptor)
{
    static char object;
    *descriptor = &object;
    return 0;
}

EXPORT int cudnnBackendGetAttribute(void *descriptor, int attribute, int type, int64_t room,
                                    int64_t *count, void *values)
{
    // The one note of each kind is the first: it uses tensor cores, and is compiled at run time.
    size_t size = 0;
    if (type == TYPE_INT64)
        size = sizeof(int64_t);
    if (type == TYPE_INT32 || type == TYPE_NUMERICAL_NOTE || type == TYPE_BEHAVIOR_NOTE)
        size = sizeof(int32_t);
    if (count)
        *count = size || (type == TYPE_DESCRIPTOR && attribute != ATTRIBUTE_KNOB_CHOICES &&
                          attribute != ATTRIBUTE_KNOB_INFO);
    if (values && room > 0)
        memset(values, 0, size);
    return 0;
}

#define RUNS(function, kernel)                 \
    EXPORT int function(struct handle *handle) \
    {                                          \
        return run(handle, kernel);            \
    }
RUNS(cudnnBackendExecute, "standin_cudnn_engine")
RUNS(cudnnBatchNormalizationForwardInference, "standin_cudnn_batch_norm")
RUNS(cudnnBatchNormalizationForwardTrainingEx, "standin_cudnn_batch_norm")
RUNS(cudnnBatchNormalizationBackwardEx, "standin_cudnn_batch_norm_backward")

EXPORT int cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(void *handle, int mode,
                                                                    int operations, void *x,
                                                                    void *z, void *y, void *scale,
                                                                    void *activation, size_t *bytes)
{
    *bytes = 0;
    return 0;
}

EXPORT int cudnnGetBatchNormalizationTrainingExReserveSpaceSize(void *handle, int mode,
                                                                int operations, void *activation,
                                                                void *x, size_t *bytes)
{
    *bytes = 0;
    return 0;
}

EXPORT int cudnnGetBatchNormalizationBackwardExWorkspaceSize(void *handle, int mode, int operations,
                                                             void *x, void *y, void *dy, void *dz,
                                                             void *dx, void *scale,
                                                             void *activation, size_t *bytes)
{
    *bytes = 0;
    return 0;
}

// NOLINTEND(misc-unused-parameters)

SUCCEEDS(cudnnBackendDestroyDescriptor)
SUCCEEDS(cudnnBackendFinalize)
SUCCEEDS(cudnnBackendSetAttribute)
SUCCEEDS(cudnnDestroy)
