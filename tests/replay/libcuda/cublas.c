// cuBLAS and cuBLASLt: each product is one kernel, which takes as long as its arithmetic would.
#include "../job/nvtx.h"
#include "../job/util.h"
#include "exports.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    OPERATIONS_PER_NS = 50000,
    SHORTEST_NS = 2000,
    ATTRIBUTE_BATCH_COUNT = 5,
    ATTRIBUTE_TRANSPOSES_A = 3,
};

struct handle {
    void *stream;
};

struct layout {
    uint64_t rows, columns, batches;
};

struct product {
    int32_t transposes_a;
};

static void *nvtx_ranges; // The domain, if the user has asked for ranges.

static void find_domain(void)
{
    if (!getenv("CUBLAS_NVTX_LEVEL"))
        return;
    nvtx_load();
    nvtx_ranges = nvtx_domain("cuBLAS");
}

static int multiply(const char *function, void *stream, uint64_t m, uint64_t n, uint64_t k,
                    uint64_t batches)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_domain);
    bool is_small = m <= 64 && n <= 64;
    uint64_t tile = is_small ? 32 : 128;
    struct dim3 grid = {(uint32_t)((m + tile - 1) / tile), (uint32_t)((n + tile - 1) / tile),
                        (uint32_t)batches};
    struct task task = kernel_task(is_small ? "standin_gemm_32x32" : "standin_gemm_128x128", grid,
                                   (struct dim3){384, 1, 1}, 0);
    task.ns = SHORTEST_NS + 2 * m * n * k * batches / OPERATIONS_PER_NS;
    if (nvtx_ranges)
        nvtx_push(nvtx_ranges, function);
    int result = stream_submit(DRIVER(cuLaunchKernelEx), stream, &task);
    if (nvtx_ranges)
        nvtx_pop(nvtx_ranges);
    return result;
}

// NOLINTBEGIN(misc-unused-parameters): the signatures are the library's.

EXPORT int cublasCreate_v2(struct handle **handle)
{
    *handle = need(calloc(1, sizeof **handle));
    return 0;
}

EXPORT int cublasSetStream_v2(struct handle *handle, void *stream)
{
    handle->stream = stream;
    return 0;
}

#define PRODUCT(function)                                                               \
    EXPORT int function(struct handle *handle, int op_a, int op_b, int m, int n, int k) \
    {                                                                                   \
        return multiply(__func__, handle->stream, m, n, k, 1);                          \
    }
PRODUCT(cublasSgemm_v2)
PRODUCT(cublasDgemm_v2)
PRODUCT(cublasSgemmEx)
PRODUCT(cublasGemmEx)

EXPORT int cublasSgemv_v2(struct handle *handle, int op, int m, int n)
{
    return multiply(__func__, handle->stream, m, 1, n, 1);
}

EXPORT int cublasSgemmStridedBatched(struct handle *handle, int op_a, int op_b, int m, int n, int k,
                                     void *alpha, void *a, int lda, long stride_a, void *b, int ldb,
                                     long stride_b, void *beta, void *c, int ldc, long stride_c,
                                     int batches)
{
    return multiply(__func__, handle->stream, m, n, k, batches);
}

EXPORT int cublasGemmStridedBatchedEx(struct handle *handle, int op_a, int op_b, int m, int n,
                                      int k, void *alpha, void *a, int type_a, int lda,
                                      long stride_a, void *b, int type_b, int ldb, long stride_b,
                                      void *beta, void *c, int type_c, int ldc, long stride_c,
                                      int batches)
{
    return multiply(__func__, handle->stream, m, n, k, batches);
}

EXPORT int cublasLtMatrixLayoutCreate(struct layout **layout, int type, uint64_t rows,
                                      uint64_t columns)
{
    *layout = need(malloc(sizeof **layout));
    **layout = (struct layout){rows, columns, 1};
    return 0;
}

EXPORT int cublasLtMatrixLayoutSetAttribute(struct layout *layout, int attribute, const void *value)
{
    if (attribute == ATTRIBUTE_BATCH_COUNT)
        layout->batches = *(const uint32_t *)value;
    return 0;
}

EXPORT int cublasLtMatrixLayoutDestroy(struct layout *layout)
{
    free(layout);
    return 0;
}

EXPORT int cublasLtMatmulDescCreate(struct product **product)
{
    *product = need(calloc(1, sizeof **product));
    return 0;
}

EXPORT int cublasLtMatmulDescSetAttribute(struct product *product, int attribute, const void *value)
{
    if (attribute == ATTRIBUTE_TRANSPOSES_A)
        product->transposes_a = *(const int32_t *)value;
    return 0;
}

EXPORT int cublasLtMatmulDescDestroy(struct product *product)
{
    free(product);
    return 0;
}

EXPORT int cublasLtMatmulAlgoGetHeuristic(void *handle, void *product, void *a, void *b, void *c,
                                          void *d, void *preference, int wanted, void *results,
                                          int *found)
{
    *found = 1;
    return 0;
}

EXPORT int cublasLtMatmul(void *handle, const struct product *product, void *alpha, void *a,
                          const struct layout *of_a, void *b, void *of_b, void *beta, void *c,
                          void *of_c, void *d, const struct layout *of_d, void *algorithm,
                          void *workspace, size_t workspace_bytes, void *stream)
{
    uint64_t k = product->transposes_a ? of_a->rows : of_a->columns;
    return multiply(__func__, stream, of_d->rows, of_d->columns, k, of_d->batches);
}

// NOLINTEND(misc-unused-parameters)

CREATES(cublasLtCreate)
CREATES(cublasLtMatmulPreferenceCreate)
SUCCEEDS(cublasDestroy_v2)
SUCCEEDS(cublasGetMathMode)
SUCCEEDS(cublasGetPointerMode_v2)
SUCCEEDS(cublasLtMatmulPreferenceDestroy)
SUCCEEDS(cublasLtMatmulPreferenceSetAttribute)
SUCCEEDS(cublasSetMathMode)
SUCCEEDS(cublasSetPointerMode_v2)
SUCCEEDS(cublasSetWorkspace_v2)
