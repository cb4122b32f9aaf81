// The names of the counters that warpline records, where reports must know them.
#pragma once

#define COUNTER_COLLECTIVES "Collectives entered (count)"
#define COUNTER_DEVICE_MEMORY "Memory allocated (bytes)"
// Those of the GPU sampler, which knows nothing of traces and spells them itself.
#define COUNTER_SM_CLOCK "SM clock (MHz)"
#define COUNTER_THROTTLE_REASONS "Throttle reasons (bits)"
