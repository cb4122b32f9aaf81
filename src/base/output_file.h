// A file that appears whole or not at all. It is written under a hidden name beside its place,
// and committing gives it the real one. Closing it uncommitted leaves nothing behind.
#pragma once
#include "base/error.h"
#include "base/text.h"

struct output_file {
    int descriptor;
    struct text draft_path; // Empty once committed, and in a zeroed one.
};

MUST_CHECK struct error *output_file_open(struct output_file *file, const char *path);
// `path` lies in the folder given at opening. If it exists and `overwrite` is false, the error's
// system code is EEXIST, and the caller may try another name.
MUST_CHECK struct error *output_file_commit(struct output_file *file, const char *path,
                                            bool overwrite);
void output_file_close(struct output_file *file);
