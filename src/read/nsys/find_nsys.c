#include "read/nsys/find_nsys.h"

#include "base/array.h"
#include "base/program.h"
#include "base/sort.h"

#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>

static const char *const install_patterns[] = {
    "/usr/local/bin/nsys",
    "/opt/nvidia/nsight-systems/*/bin/nsys",
    "/opt/nvidia/nsight-systems-cli/*/bin/nsys",
    "/usr/local/cuda/bin/nsys",
    "/usr/local/cuda-*/nsight-systems-*/bin/nsys",
    "/opt/nvidia/hpc_sdk/*/*/profilers/*/Nsight_Systems/bin/nsys",
    "/opt/nvidia/hpc_sdk/*/*/profilers/Nsight_Systems/bin/nsys",
    "/usr/lib/nsight-systems/bin/nsys",
};

static bool is_not_warpline(const char *path)
{
    struct stat self, other;
    if (stat("/proc/self/exe", &self) == 0 && stat(path, &other) == 0 &&
        self.st_dev == other.st_dev && self.st_ino == other.st_ino)
        return false;
    CLEANUP(free_pointer) char *target = realpath(path, NULL);
    return target && !str_ends_with(str_from(target), "/warpline");
}

static bool find_newest(const char *pattern, struct text *path)
{
    glob_t matches = {0};
    const char *newest = NULL;
    size_t count = glob(pattern, GLOB_NOSORT, NULL, &matches) == 0 ? matches.gl_pathc : 0;
    for (size_t i = 0; i < count; i++) {
        const char *match = matches.gl_pathv[i];
        if (is_program(match) && is_not_warpline(match) &&
            (!newest || compare_naturally(match, newest) > 0))
            newest = match;
    }
    text_clear(path);
    text_append(path, str_from(newest));
    globfree(&matches);
    return path->length > 0;
}

bool find_nsys(struct text *path)
{
    const char *named = getenv("WARPLINE_NSYS");
    if (named && *named) {
        text_clear(path);
        if (is_program(named) && is_not_warpline(named))
            text_append(path, str_from(named));
        return path->length > 0;
    }
    if (program_find("nsys", is_not_warpline, path))
        return true;
    for (size_t i = 0; i < COUNT_OF(install_patterns); i++)
        if (find_newest(install_patterns[i], path))
            return true;
    return false;
}
