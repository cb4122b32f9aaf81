// A file that appears whole or not at all. It is written as a draft beside its place, and
// committing gives it the real name. Closing it uncommitted, or dying of a signal, leaves nothing.
#pragma once
#include "base/error.h"
#include "base/text.h"

// Closing a zeroed one does nothing.
struct output_file {
    int descriptor;
    struct text draft_path; // Empty once committed, and for a nameless draft.
    bool is_nameless;
    bool syncs; // Set it to have the file and its name on disk when committing returns.
};

// The draft has a hidden name, for writers that must open it by path.
MUST_CHECK struct error *output_file_open(struct output_file *file, const char *path);
// The draft has no name where the file system allows that, so that even SIGKILL leaves nothing.
MUST_CHECK struct error *output_file_open_nameless(struct output_file *file, const char *path);
// Appends the whole of the file at `source`, which errors name.
MUST_CHECK struct error *output_file_append_copy(struct output_file *file, const char *source);
// Takes a finished file as the draft. It is moved when committed, and deleted if it is not.
MUST_CHECK struct error *output_file_adopt(struct output_file *file, const char *draft_path);
// If `path` exists and `overwrite` is false, the error is ERROR_EXISTS, and the caller may try
// another name. Overwriting keeps the old file's permissions, and for a symbolic link replaces the
// file that it leads to.
MUST_CHECK struct error *output_file_commit(struct output_file *file, const char *path,
                                            bool overwrite);
void output_file_close(struct output_file *file);
