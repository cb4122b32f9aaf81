#include "analyze/findings/rules.h"

#include "base/deadline.h"

const struct rule_description rules[RULE_COUNT] = {
    [RULE_IDLE_GAP] = {"gpu_idle", "The GPU waits for the CPU",
                       "Do that CPU work while the GPU is busy, or make it quicker. For input "
                       "data, use more loader workers and prefetch the next batch. If no range is "
                       "named, mark the loop's parts with NVTX ranges and record again."},
    [RULE_LAUNCH_BOUND] =
        {"launch_bound", "Launches cannot keep up with the GPU",
         "Launch fewer, larger kernels: capture the loop in a CUDA graph, fuse operations "
         "(torch.compile, fused optimizers), or raise the batch size."},
    [RULE_SYNCHRONIZATION] = {"synchronization", "Synchronising drains the GPU's queue",
                              "Keep results on the GPU and read them less often. Look for .item(), "
                              ".cpu(), printing or branching on a tensor, and explicit synchronize "
                              "calls; order streams with events instead."},
    [RULE_PAGEABLE_COPY] =
        {"pageable_copy", "Copies use pageable memory",
         "Pin the host buffers (pin_memory=True, cudaMallocHost) and copy asynchronously "
         "(non_blocking=True) on a stream of their own, so that copies overlap with kernels."},
    [RULE_ALLOCATION] = {"allocation_in_loop", "Memory is allocated inside the loop",
                         "Allocate once and reuse the buffers, or use a pool (cudaMallocAsync). In "
                         "PyTorch, drop empty_cache() calls, keep shapes steady, or set "
                         "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True."},
    [RULE_EXPOSED_COMMUNICATION] =
        {"exposed_communication", "Communication is not hidden by compute",
         "Start collectives earlier so that they overlap with kernels (tune the bucket size, "
         "prefetch shards), or send less (gradient accumulation, lower precision). `warpline stats "
         "-r nccl_sum` shows the bandwidth."},
    [RULE_STRAGGLER] = {"straggler", "One rank keeps the others waiting",
                        "Compare that rank with the others (`warpline stats -r rank_sum`, then "
                        "`--rank N`). More compute points to uneven work or a throttled GPU; more "
                        "idle time points to its input or its CPU."},
    [RULE_WARM_UP] = {"warm_up", "Compiling and warming up take time",
                      "Keep compilation caches between runs and keep shapes steady. To see the "
                      "steady state alone, start recording later (--delay, --capture-range)."},
    [RULE_EXPOSED_COPY] = {"exposed_copy", "Copies are not hidden by compute",
                           "Keep data on the GPU between uses, or move less of it. Copy the next "
                           "batch on a stream of its own while kernels work on this one."},
    [RULE_THROTTLING] = {"throttling", "The GPU is throttled",
                         "Compare with other GPUs (`warpline stats -r gpu_metrics_sum`). Heat or a "
                         "hardware slowdown is the machine's fault: report it, or move the job. At "
                         "the power cap, see whether `nvidia-smi -q -d POWER` allows more."},
    [RULE_HANG] = {"hang", "The job has stopped making progress",
                   "Look at the innermost range or call of each thread. A wait for the GPU with a "
                   "collective unfinished means that another rank has not arrived: analyse all "
                   "ranks' traces together."},
    [RULE_MISSING_COLLECTIVE] =
        {"missing_collective", "One rank entered fewer collectives than the rest",
         "The others wait for this rank. See what it was doing instead, in its "
         "own finding, its log and `warpline info`: it may have crashed, run "
         "out of data, or taken another branch."},
};

bool is_significant(int64_t cost, int64_t examined)
{
    return cost >= MILLISECONDS && cost >= examined / 20;
}
