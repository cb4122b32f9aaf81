#include "session/job/descriptors.h"

#include "base/file.h"
#include "read/session/folder.h"

#include <fcntl.h>
#include <stdlib.h>

typedef ARRAY(int) descriptor_list;

void replace_with_null(int descriptor)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null == descriptor)
        return;
    if (null < 0 || dup2(null, descriptor) < 0)
        close(descriptor);
    close_descriptor(&null);
}

static struct error *list_descriptor(void *list, const char *name)
{
    return ARRAY_PUSH((descriptor_list *)list, (int)strtol(name, NULL, 10));
}

static void close_descriptors(int kept, bool only_inherited)
{
    enum {
        GUESSED_COUNT = 1024 // Without /proc.
    };
    CLEANUP(free_pointer) descriptor_list list = {0};
    int folder = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0)
        error_destroy(for_each_name(folder, list_descriptor, &list));
    close_descriptor(&folder);
    for (size_t i = 0; i < (list.count ? list.count : GUESSED_COUNT); i++) {
        int descriptor = list.count ? list.items[i] : (int)i;
        if (descriptor > STDERR_FILENO && descriptor != kept &&
            !(only_inherited && fcntl(descriptor, F_GETFD) & FD_CLOEXEC))
            close(descriptor);
    }
}

void close_other_descriptors(int kept)
{
    close_descriptors(kept, false);
}

void close_inherited_descriptors(void)
{
    close_descriptors(-1, true);
}
