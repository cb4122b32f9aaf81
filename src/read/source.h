// A file or folder, opened far enough for a reader to recognise it. Closing a zeroed one does
// nothing.
#pragma once
#include "base/file.h"

enum compression {
    COMPRESSION_NONE,
    COMPRESSION_GZIP,
    COMPRESSION_ZSTD,
};

struct source {
    const char *path; // Borrowed.
    bool is_folder;
    struct mapped_file file; // As stored.
    enum compression compression;
    struct str head; // The first bytes, decompressed: 4096, or all that there are.
    char head_bytes[4096];
};

// Errors give the cause alone: the caller adds the path.
MUST_CHECK struct error *source_open(struct source *source, const char *path);
void source_close(struct source *source);
