#include "base/own_files.h"

#include "base/array.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#ifdef __APPLE__
#include <mach-o/dyld.h>
#else
#include <sys/auxv.h>
#endif

struct error *find_own_binary(char **path)
{
#ifdef __APPLE__
    char given[PATH_MAX];
    *path =
        _NSGetExecutablePath(given, &(uint32_t){sizeof given}) == 0 ? realpath(given, NULL) : NULL;
#else
    *path = realpath("/proc/self/exe", NULL);
    if (!*path) // NOLINTNEXTLINE(performance-no-int-to-ptr)
        *path = realpath((const char *)getauxval(AT_EXECFN), NULL);
#endif
    return *path ? NULL : error_system(errno, "cannot tell where warpline is installed");
}

struct error *find_own_library(const char *name, struct text *path)
{
    static const char *const places[] = {"../lib/warpline", "../lib", "."};
    CLEANUP(free_pointer) char *binary = NULL;
    TRY(find_own_binary(&binary));
    *strrchr(binary, '/') = '\0';
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        text_clear(path);
        text_format(path, "%s/%s/%s", binary, places[i], name);
        CLEANUP(free_pointer) char *found = realpath(text_chars(path), NULL);
        if (!found)
            continue;
        text_clear(path);
        text_append(path, str_from(found));
        return text_check(path);
    }
    return error_new("%s is missing from %s/../lib", name, binary);
}
