// Gets --pytorch into a Python that did not run sitecustomize.py, because a launcher replaced
// PYTHONPATH or gave -I. CUDA and NVTX load the agent all the same, and it goes in from there.
#pragma once

// Any thread may call, with or without the GIL. The work is done between two of the main thread's
// next instructions.
void pytorch_start_late(void);
