#include "base/output_file.h"

#include "base/deadline.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct error *output_file_open(struct output_file *file, const char *path)
{
    const char *slash = strrchr(path, '/');
    CLEANUP(text_deinit) struct text draft = {0};
    text_format(&draft, "%.*s.warpline-%d-%" PRIx64 ".part", slash ? (int)(slash - path + 1) : 0,
                path, (int)getpid(), wall_clock_ns());
    TRY(text_check(&draft));
    int descriptor = open(draft.bytes, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return error_system(errno, "cannot write %s", path);
    *file = (struct output_file){descriptor, draft};
    draft = (struct text){0};
    return NULL;
}

// Returns 0 or an errno value. link() is the portable way to claim a name that must be free.
static int rename_unless_taken(const char *from, const char *to)
{
    if (link(from, to) == 0) {
        unlink(from);
        return 0;
    }
    // Object stores and FAT have no links, so there the check and the rename are two steps.
    struct stat status;
    if (errno == EEXIST || lstat(to, &status) == 0)
        return EEXIST;
    return rename(from, to) == 0 ? 0 : errno;
}

struct error *output_file_commit(struct output_file *file, const char *path, bool overwrite)
{
    // Network file systems report a failed write only at close().
    int closed = file->descriptor < 0 ? 0 : close(file->descriptor);
    file->descriptor = -1;
    if (closed != 0)
        return error_system(errno, "cannot write %s", path);

    struct stat status;
    if (overwrite && stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_new("cannot replace %s: it is not a regular file", path);
    int code = !overwrite ? rename_unless_taken(file->draft_path.bytes, path)
               : rename(file->draft_path.bytes, path) == 0 ? 0
                                                           : errno;
    if (code)
        return error_system(code, "cannot write %s", path);
    text_deinit(&file->draft_path);
    return NULL;
}

void output_file_close(struct output_file *file)
{
    if (file->draft_path.length == 0)
        return;
    if (file->descriptor >= 0)
        close(file->descriptor);
    unlink(file->draft_path.bytes);
    text_deinit(&file->draft_path);
}
