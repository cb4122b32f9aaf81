// The CUDA driver's way in.
#include "agent/cuda/activity.h"
#include "agent/cuda/tracing.h"
#include "agent/pytorch/late_start.h"
#include "agent/session.h"
#include "agent/startup.h"

static void reset_after_fork(void)
{
    AS_GUEST;
    tracing_reset_after_fork();
    activity_reset_after_fork();
}

EXPORTED int InitializeInjection(void);

// Always reports success: whatever fails here, CUDA must start.
int InitializeInjection(void)
{
    AS_GUEST;
    static atomic_flag called = ATOMIC_FLAG_INIT;
    bool is_first = !atomic_flag_test_and_set(&called);
    if (!is_first || !agent_start())
        return 1;
    tracing_start();
    pytorch_start_late();
    after_fork(reset_after_fork);
    return 1;
}
