// Letting go of the job's descriptors, so that a pipe ends when the job closes it.
#pragma once
#include "base/array.h"

#include <stdbool.h>

typedef ARRAY(int) descriptor_list;

// Those that warpline inherited are those that survive exec.
void list_inherited_descriptors(descriptor_list *list);
void replace_with_null(int descriptor);
// These two spare standard input, output and error. `kept` may be -1.
void close_other_descriptors(int kept);
void close_inherited_descriptors(void);
// Once the job has begun: all but standard error, and standard output if warpline needs it later.
void release_jobs_descriptors(bool keeps_output);
