// The API calls that the fake jobs make, with CUPTI's real ids. A tape adds its own.
#pragma once
#include <stdint.h>

#define DRIVER_CALLS(X)                 \
    X(cuCtxSynchronize, 17)             \
    X(cuModuleLoadData, 19)             \
    X(cuMemFreeHost, 38)                \
    X(cuMemHostAlloc, 39)               \
    X(cuEventRecord, 119)               \
    X(cuEventQuery, 120)                \
    X(cuEventSynchronize, 121)          \
    X(cuStreamQuery, 125)               \
    X(cuStreamSynchronize, 126)         \
    X(cuMemsetD8Async, 216)             \
    X(cuMemAlloc_v2, 243)               \
    X(cuMemFree_v2, 245)                \
    X(cuMemsetD8_v2, 249)               \
    X(cuMemcpyHtoD_v2, 276)             \
    X(cuMemcpyDtoH_v2, 278)             \
    X(cuMemcpyDtoD_v2, 280)             \
    X(cuStreamWaitEvent, 295)           \
    X(cuCtxGetCurrent, 304)             \
    X(cuMemcpy, 305)                    \
    X(cuMemcpyAsync, 306)               \
    X(cuLaunchKernel, 307)              \
    X(cuProfilerStart, 308)             \
    X(cuProfilerStop, 309)              \
    X(cuMemcpyPeerAsync, 319)           \
    X(cuStreamEndCapture, 497)          \
    X(cuGraphLaunch, 514)               \
    X(cuStreamBeginCapture_v2, 539)     \
    X(cuMemCreate, 549)                 \
    X(cuMemRelease, 550)                \
    X(cuGraphInstantiateWithFlags, 643) \
    X(cuLaunchKernelEx, 652)            \
    X(cuGraphExecUpdate_v2, 696)        \
    X(cuStreamEndCaptureToCig, 815)

// Name, version suffix, id, and the driver call made inside.
#define RUNTIME_CALLS(X)                                                      \
    X(cudaGetLastError, 3020, 10, NONE)                                       \
    X(cudaFuncGetAttributes, 3020, 15, NONE)                                  \
    X(cudaSetDevice, 3020, 16, NONE)                                          \
    X(cudaGetDevice, 3020, 17, cuCtxGetCurrent)                               \
    X(cudaMalloc, 3020, 20, cuMemAlloc_v2)                                    \
    X(cudaFree, 3020, 22, cuMemFree_v2)                                       \
    X(cudaFreeHost, 3020, 26, cuMemFreeHost)                                  \
    X(cudaHostAlloc, 3020, 27, cuMemHostAlloc)                                \
    X(cudaMemcpy, 3020, 31, cuMemcpy)                                         \
    X(cudaMemcpyAsync, 3020, 41, cuMemcpyAsync)                               \
    X(cudaMemset, 3020, 49, cuMemsetD8_v2)                                    \
    X(cudaMemsetAsync, 3020, 51, cuMemsetD8Async)                             \
    X(cudaStreamSynchronize, 3020, 131, cuStreamSynchronize)                  \
    X(cudaStreamQuery, 3020, 132, cuStreamQuery)                              \
    X(cudaEventRecord, 3020, 135, cuEventRecord)                              \
    X(cudaEventSynchronize, 3020, 137, cuEventSynchronize)                    \
    X(cudaEventQuery, 3020, 138, cuEventQuery)                                \
    X(cudaStreamWaitEvent, 3020, 147, cuStreamWaitEvent)                      \
    X(cudaMemcpyPeerAsync, 4000, 161, cuMemcpyPeerAsync)                      \
    X(cudaDeviceSynchronize, 3020, 165, cuCtxSynchronize)                     \
    X(cudaProfilerStart, 4000, 171, cuProfilerStart)                          \
    X(cudaProfilerStop, 4000, 172, cuProfilerStop)                            \
    X(cudaLaunchKernel, 7000, 211, cuLaunchKernel)                            \
    X(cudaGraphLaunch, 10000, 311, cuGraphLaunch)                             \
    X(cudaStreamBeginCapture, 10000, 315, cuStreamBeginCapture_v2)            \
    X(cudaStreamIsCapturing, 10000, 317, NONE)                                \
    X(cudaStreamEndCapture, 10000, 319, cuStreamEndCapture)                   \
    X(cudaEventRecordWithFlags, 11010, 370, cuEventRecord)                    \
    X(cudaGraphInstantiateWithFlags, 11040, 418, cuGraphInstantiateWithFlags) \
    X(cudaLaunchKernelExC, 11060, 430, cuLaunchKernelEx)                      \
    X(cudaGraphInstantiate, 12000, 443, cuGraphInstantiateWithFlags)

#define DRIVER_ID(name, id) ID_##name = (id),
#define RUNTIME_ID(name, suffix, id, inner) ID_##name = (id),
enum {
    ID_NONE,
    DRIVER_CALLS(DRIVER_ID)
};
enum {
    RUNTIME_CALLS(RUNTIME_ID)
};
