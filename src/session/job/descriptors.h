// Letting go of the job's descriptors, so that a pipe ends when the job closes it.
#pragma once

void replace_with_null(int descriptor);
// Closes all above standard error but `kept`, which may be -1.
void close_other_descriptors(int kept);
// Closes those above standard error that warpline inherited, which are those that survive exec.
void close_inherited_descriptors(void);
