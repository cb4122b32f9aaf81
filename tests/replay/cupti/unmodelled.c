// What PyTorch needs besides, to load and to run its profiler on the stand-in. These do nothing.
#include "internal.h"

#define SUCCEEDS(function)                                    \
    __attribute__((visibility("default"))) int function(void) \
    {                                                         \
        return admit(#function);                              \
    }

SUCCEEDS(cuptiActivityEnableCudaEventDeviceTimestamps)
SUCCEEDS(cuptiActivitySetAttribute)
