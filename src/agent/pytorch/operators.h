// Records PyTorch's operators, through callbacks that are on only while they are needed: during a
// capture, and while a stream is captured into a graph. Any thread may call.
#pragma once
#include "agent/pytorch/record_function.h"
#include "spool/chunk.h"

// Comes once, after a probe that succeeded.
void operators_attach(void);
bool operators_are_attached(void);
// These three are for an operator that PyTorch does not announce. `inputs` may be NULL.
bool operators_are_wanted(void);
void operators_begin(const char *name, const struct input_texts *inputs);
void operators_end(void);
// Says whether a stream capture is under way, whose nodes need their operators.
void operators_follow_graphs(bool is_capturing);
// During a stream capture, adds this thread's innermost operator, as registered names.
void operators_describe_innermost(struct attributes *attributes);
