#include "analyze/facts/causes.h"

#include <stddef.h>

const char *const category_names[CATEGORY_COUNT] = {
    "useful", "kernel", "copy", "communication", "waiting", "host", "profiler", "unknown"};

const struct cause_description causes[CAUSE_COUNT] = {
    [CAUSE_UNRECORDED] = {CATEGORY_UNKNOWN, "outside all events"},
    [CAUSE_LOST] = {CATEGORY_UNKNOWN, "lost work"},
    [CAUSE_UNEXPLAINED] = {CATEGORY_UNKNOWN, "unexplained delay"},
    [CAUSE_UNLAUNCHED_GAP] = {CATEGORY_UNKNOWN, "idle GPU, with no launch recorded"},
    [CAUSE_EARLIER_WORK] = {CATEGORY_UNKNOWN, "work from before the capture"},
    [CAUSE_PROFILER] = {CATEGORY_PROFILER, "recorded overhead"},
    [CAUSE_HOST] = {CATEGORY_HOST, NULL},
    [CAUSE_LAUNCH] = {CATEGORY_HOST, "launches"},
    [CAUSE_WAIT] = {CATEGORY_HOST, "synchronising"},
    [CAUSE_RESTART] = {CATEGORY_HOST, "restarting after waits"},
    [CAUSE_READ_BACK] = {CATEGORY_HOST, "reading values back"},
    [CAUSE_WAKING] = {CATEGORY_HOST, "waking"},
    [CAUSE_WARM_UP] = {CATEGORY_HOST, "warming up"},
    [CAUSE_COLLECTING] = {CATEGORY_HOST, "garbage collection"},
    [CAUSE_COMPILING] = {CATEGORY_HOST, "compiling"},
    [CAUSE_ALLOCATING] = {CATEGORY_HOST, "allocating memory"},
    [CAUSE_LOADING_DATA] = {CATEGORY_HOST, "data loader"},
    [CAUSE_WRITING] = {CATEGORY_HOST, "checkpoint or disk"},
    [CAUSE_AWAITING_GIL] = {CATEGORY_HOST, "waiting for the GIL"},
    [CAUSE_PAGEABLE_COPY] = {CATEGORY_COPY, "pageable copies"},
    [CAUSE_COPY] = {CATEGORY_COPY, "copies to and from the GPU"},
    [CAUSE_MIGRATION] = {CATEGORY_COPY, "unified memory"},
    [CAUSE_DEVICE_COPY] = {CATEGORY_COPY, "copies within the GPU"},
    [CAUSE_COLLECTIVE] = {CATEGORY_COMMUNICATION, NULL},
    [CAUSE_KERNEL_GAP] = {CATEGORY_KERNEL, "gaps between kernels"},
    [CAUSE_WELL_TUNED] = {CATEGORY_KERNEL, NULL},
    [CAUSE_FAR_FROM_PEAK] = {CATEGORY_KERNEL, NULL},
    [CAUSE_NO_SHAPES] = {CATEGORY_KERNEL, NULL},
    [CAUSE_NO_PEAKS] = {CATEGORY_KERNEL, NULL},
    [CAUSE_NO_FORMULA] = {CATEGORY_KERNEL, NULL},
    [CAUSE_WHOLE_GRAPH] = {CATEGORY_KERNEL, "CUDA graphs"},
    [CAUSE_PLAIN_FP32] = {CATEGORY_KERNEL, NULL},
    [CAUSE_MISALIGNED] = {CATEGORY_KERNEL, NULL},
    [CAUSE_CONVERSION] = {CATEGORY_KERNEL, NULL},
    [CAUSE_UNFUSED_ATTENTION] = {CATEGORY_KERNEL, NULL},
    [CAUSE_SHORT_CHAIN] = {CATEGORY_KERNEL, NULL},
    [CAUSE_UNFUSED_CHAIN] = {CATEGORY_KERNEL, NULL},
    [CAUSE_SMALL_GRID] = {CATEGORY_KERNEL, NULL},
};
