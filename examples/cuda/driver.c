#include "driver.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

struct driver driver;

static const char *error_name(int result)
{
    const char *name = NULL;
    return driver.cuGetErrorName(result, &name) == 0 && name ? name : "unknown error";
}

void driver_check(int result, const char *call)
{
    if (result == 0)
        return;
    fprintf(stderr, "%s: %s (%d)\n", call, error_name(result), result);
    exit(1);
}

static void *find(void *library, const char *name)
{
    void *function = dlsym(library, name);
    if (!function) {
        fprintf(stderr, "the NVIDIA driver is too old: it lacks %s\n", name);
        exit(EXIT_NO_GPU);
    }
    return function;
}

void driver_start(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library) {
        fprintf(stderr, "the NVIDIA driver is missing: %s\n", dlerror());
        exit(EXIT_NO_GPU);
    }
#define FIND(name, ...) driver.name = (int (*)(__VA_ARGS__))find(library, #name);
    DRIVER_FUNCTIONS(FIND)
    int result = driver.cuInit(0);
    if (result != 0) {
        fprintf(stderr, "CUDA does not start: %s (%d)\n", error_name(result), result);
        exit(EXIT_NO_GPU);
    }
}
