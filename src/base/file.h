// Reading files, and writing descriptors to the last byte.
#pragma once
#include "base/error.h"
#include "base/text.h"

// For CLEANUP. Does nothing to a negative descriptor.
void close_descriptor(int *descriptor);

// A whole file, read-only. Closing a zeroed one does nothing.
struct mapped_file {
    const unsigned char *bytes;
    size_t size;
};

// Errors give the cause alone: the caller adds the path.
MUST_CHECK struct error *mapped_file_open(struct mapped_file *file, const char *path);
MUST_CHECK struct error *mapped_file_map(struct mapped_file *file, int descriptor);
// Takes bytes that have been read out of resident memory. They can still be read again.
void mapped_file_release(const struct mapped_file *file, size_t offset, size_t size);
void mapped_file_close(struct mapped_file *file);

// Appends a file of at most `limit` bytes to `out`. Suits /proc, whose files state no size.
MUST_CHECK struct error *file_read(const char *path, size_t limit, struct text *out);
MUST_CHECK struct error *write_all(int descriptor, const void *bytes, size_t size);
void remove_tree(const char *path); // As far as it can. Links are not followed.
// Makes the folders above `path` that are missing.
MUST_CHECK struct error *make_parent_folders(const char *path);
