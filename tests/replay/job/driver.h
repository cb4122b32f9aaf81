// The CUDA driver's part in a fake job: it loads the injected library and reports API calls.
#pragma once
#include "../cupti/calls.h"
#include "../cupti/standin.h"

// NULL while the process has no stand-in CUPTI. The calls below then report nothing.
extern const struct standin *standin;

// Whether a thread gets its context only inside its first runtime call. A tape does not say.
extern bool threads_lack_context;

// Loads the stand-in as PyTorch loads CUPTI: early, and with its symbols kept local.
void driver_load_cupti(int major);
// Finds a stand-in that someone else loaded. Returns its major version, or 0.
int driver_adopt_cupti(void);
void *driver_cupti_symbol(const char *name);
// Does what cuInit does with $CUDA_INJECTION64_PATH. driver_ready() ends that cuInit.
void driver_inject(void);
void driver_ready(void);

// An API call, and the driver call that the runtime makes inside it.
struct api_call {
    struct call outer, inner;
};

void api_enter(struct api_call *call, uint32_t domain, uint32_t id, uint32_t correlation,
               const char *symbol);
// Optional: ends the inner call early.
void api_leave_inner(struct api_call *call);
void api_leave(struct api_call *call, int result);
