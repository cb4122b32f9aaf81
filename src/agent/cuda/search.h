// Where CUPTI is. The job's own copy always wins, since two in one process break each other.
#pragma once
#include <stddef.h>
#include <stdint.h>

// Such as "580.65.06", from the name of the loaded driver library; otherwise empty.
void find_driver_version(char *version, size_t size);
// Returns a dlopen() handle, or NULL after reporting why for the capture `generation`.
void *open_cupti(const char *driver_version, uint32_t generation);
