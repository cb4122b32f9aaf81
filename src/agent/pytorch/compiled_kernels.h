// Records each launch of a Triton kernel by Inductor as an operator, as torch.profiler does.
//
// Inductor makes a RecordFunction for one only while PyTorch's own profiler is on, and the flag
// that says so also changes what Dynamo compiles. So the agent wraps the method that launches
// instead.
#pragma once
#include <stdbool.h>

// The caller holds the GIL. `tuner` is the class CachingAutotuner, `tensor_type` the base of all
// tensors, and `profiler` the module torch.autograd.profiler; they must last. Returns whether it
// worked.
bool compiled_kernels_attach(void *tuner, const void *tensor_type, void *profiler);
