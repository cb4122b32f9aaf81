// What each tensor is for. An allocator does not know that, so it is told from where the tensor was
// made and which passes it outlived, unless the job itself said it at a failure.
#pragma once
#include "analyze/memory/history.h"

// Sets each tensor's holding, and the ends of the steps. Afterwards the contexts of tensors and of
// the failure say IN_BACKWARD for all that happened on autograd's thread.
MUST_CHECK struct error *find_holdings(struct memory_history *history);
// Adds a key for each size that a parameter has.
MUST_CHECK struct error *list_parameter_sizes(const struct memory_history *history,
                                              struct map *out);
// Whether one of the history's tensors is a kernel's workspace, which goes before the next is made.
bool is_scratch(const struct memory_history *history, const struct tensor *tensor);
