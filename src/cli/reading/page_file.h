// The HTML file that a command writes.
#pragma once
#include "base/output_file.h"
#include "cli/flags.h"

extern const struct flag page_flags[];

struct page_file {
    const struct arguments *arguments;
    struct text path;
    struct output_file file;
    struct text page; // The caller fills it.
};

// Fails before any work is done if the file cannot be written. Without --output, it is STEM.html.
MUST_CHECK struct error *page_file_open(struct page_file *file, const struct arguments *arguments,
                                        struct str stem);
MUST_CHECK struct error *page_file_commit(struct page_file *file);
void page_file_close(struct page_file *file);
