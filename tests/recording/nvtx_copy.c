// A library with a copy of NVTX of its own, as PyTorch, NCCL and cuBLAS each have.
#include <nvtx3/nvToolsExt.h>

void annotate(void)
{
    nvtxRangePushA("copy");
    nvtxRangePop();
}
