// Where CUPTI is. The job's own copy always wins, since two in one process break each other.
#pragma once
#include <stdbool.h>
#include <stddef.h>

enum {
    FIRST_DRIVER_FOR_CUDA_13 = 580
};

// Such as "580.65.06", from the name of the loaded driver library; otherwise empty.
void find_driver_version(char *version, size_t size);

// What the environment says of where CUPTI may be. Any may be NULL.
struct cupti_places {
    const char *library, *virtual_environment, *conda_prefix, *cuda_home, *cuda_path;
};

// The texts are copies, which are never freed.
struct cupti_places cupti_places_from_environment(void);
// Returns a dlopen() handle, or NULL with the reason in `failure`.
void *open_cupti(const struct cupti_places *places, const char *driver_version, char *failure,
                 size_t size);
// Whether CUPTI's functions must not be called: from 13.2 on, none works without the driver, and in
// 13.2 each overflows the stack.
bool cupti_lacks_driver(void *library);
