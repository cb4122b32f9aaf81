#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

void close_descriptor(int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

struct error *mapped_file_map(struct mapped_file *file, int descriptor)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return error_system(errno, "cannot read it");
    if (!S_ISREG(status.st_mode))
        return error_new(S_ISDIR(status.st_mode) ? "it is a folder" : "it is not a regular file");
    *file = (struct mapped_file){0};
    if (status.st_size == 0)
        return NULL;
    void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, descriptor, 0);
    if (bytes == MAP_FAILED)
        return error_system(errno, "cannot map it");
    *file = (struct mapped_file){bytes, (size_t)status.st_size};
    return NULL;
}

struct error *mapped_file_open(struct mapped_file *file, const char *path)
{
    // Without O_NONBLOCK, opening a named pipe would wait for a writer.
    CLEANUP(close_descriptor) int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return error_system(errno, "cannot open it");
    return mapped_file_map(file, descriptor);
}

void mapped_file_release(const struct mapped_file *file, size_t offset, size_t size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t first = (offset + page - 1) / page * page;
    size_t end = (offset + size) / page * page;
    if (first < end)
        madvise((void *)(file->bytes + first), end - first, MADV_DONTNEED);
}

void mapped_file_close(struct mapped_file *file)
{
    if (file->bytes)
        munmap((void *)file->bytes, file->size);
    *file = (struct mapped_file){0};
}

struct error *file_read(const char *path, size_t limit, struct text *out)
{
    CLEANUP(close_descriptor) int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return error_system(errno, "cannot open %s", path);
    char piece[8192];
    for (size_t total = 0;;) {
        ssize_t count = read(descriptor, piece, sizeof piece);
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            return error_system(errno, "cannot read %s", path);
        if (count == 0)
            return text_check(out);
        total += (size_t)count;
        if (total > limit)
            return error_new("%s is larger than %zu bytes", path, limit);
        text_append(out, (struct str){piece, (size_t)count});
    }
}

struct error *write_all(int descriptor, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = write(descriptor, (const char *)bytes + done, size - done);
        if (count < 0 && errno != EINTR)
            return error_system(errno, "cannot write");
        done += count < 0 ? 0 : (size_t)count;
    }
    return NULL;
}

struct error *make_parent_folders(const char *path)
{
    CLEANUP(text_deinit) struct text folder = {0};
    for (const char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
        text_clear(&folder);
        text_append(&folder, (struct str){path, (size_t)(slash - path)});
        TRY(text_check(&folder));
        if (access(folder.bytes, F_OK) != 0 && mkdir(folder.bytes, 0777) != 0 && errno != EEXIST)
            return error_system(errno, "cannot make the folder %s", folder.bytes);
    }
    return NULL;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    remove(path);
    return 0;
}

void remove_tree(const char *path)
{
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}
