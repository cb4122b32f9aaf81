// What a reader of one input format provides. readers.c lists them all.
#pragma once
#include "read/source.h"
#include "trace/trace.h"

struct reader {
    const char *what;      // In messages: "a .wpl file".
    bool reads_folders;    // It is offered folders, and no files.
    bool reads_compressed; // Otherwise a compressed file that it claims gets a message.
    bool (*claims)(const struct source *source);
    // `trace` is empty. The caller adds the path to errors.
    struct error *(*read)(const struct source *source, struct trace *trace);
};

// The first to claim a source reads it. Ends in NULL.
extern const struct reader *const readers[];

extern const struct reader session_reader;
extern const struct reader wpl_reader;
extern const struct reader nsys_sqlite_reader;
extern const struct reader nsys_report_reader;
extern const struct reader chrome_reader;
