// Which CUPTI a job would get, if it brings none, and whether that suits the driver.
#include "base/program.h"
#include "doctor/checks/checks.h"
#include "nvidia/cupti_abi.h"
#include "nvidia/cupti_search.h"

#include <dlfcn.h>
#include <stdlib.h>

// A Python job also finds the CUPTI that pip put beside its packages.
static void assume_python_on_path(void)
{
    CLEANUP(text_deinit) struct text python = {0};
    if (*variable("VIRTUAL_ENV") || !program_find("python3", NULL, &python) ||
        !str_ends_with(text_str(&python), "/bin/python3"))
        return;
    python.bytes[python.length - strlen("/bin/python3")] = '\0';
    setenv("VIRTUAL_ENV", python.bytes, true);
}

void check_cupti(const struct examination *exam)
{
    CLEANUP(text_deinit) struct text libcuda = {0};
    bool has_driver = resolve_libcuda(&libcuda);
    const char *name = strstr(text_chars(&libcuda), "/libcuda.so.");
    const char *driver = name ? name + strlen("/libcuda.so.") : "";
    long driver_major = strtol(driver, NULL, 10);
    driver = driver_major >= 100 ? driver : "";

    tell_if_stuck(exam, CHECK_FAIL, "Name another in WARPLINE_CUPTI", "loading CUPTI hangs");
    assume_python_on_path();
    char failure[320];
    struct cupti_places places = cupti_places_from_environment();
    void *library = open_cupti(&places, driver, failure, sizeof failure);
    int (*get_version)(uint32_t *) = library ? dlsym(library, "cuptiGetVersion") : NULL;
    uint32_t version = 0;
    Dl_info owner;
    if (!library)
        tell(exam,
             *variable("WARPLINE_CUPTI") ? CHECK_FAIL
             : has_driver                ? CHECK_WARN
                                         : CHECK_SKIP,
             "PyTorch and JAX bring their own, which is used first", "%s", failure);
    else if (get_version && cupti_lacks_driver(library) && dladdr(get_version, &owner))
        tell(exam, has_driver ? CHECK_FAIL : CHECK_SKIP, "Install the NVIDIA driver",
             "%s loads, but finds no driver to work with", owner.dli_fname);
    else if (!get_version || get_version(&version) != CUPTI_OK || !dladdr(get_version, &owner))
        tell(exam, CHECK_FAIL, "Name another in WARPLINE_CUPTI",
             "the library found for CUPTI gives no version, so CUDA cannot be recorded");
    else if (version < FIRST_CUPTI_12_VERSION || version >= 140000)
        tell(exam, CHECK_FAIL, "Name a CUPTI 12 or 13 in WARPLINE_CUPTI",
             "%s has API version %u, which warpline cannot use", owner.dli_fname, version);
    else if (version >= 130000 && *driver && driver_major < FIRST_DRIVER_FOR_CUDA_13)
        tell(exam, CHECK_FAIL, "pip install nvidia-cuda-cupti-cu12, and name it in WARPLINE_CUPTI",
             "%s is CUPTI 13, which needs driver %d; with %s it fails with error 15",
             owner.dli_fname, FIRST_DRIVER_FOR_CUDA_13, driver);
    else
        tell(exam, CHECK_OK, "", "a job that brings no CUPTI gets %s (API version %u)",
             owner.dli_fname, version);
}
