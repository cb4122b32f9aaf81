// What a writer of one export format provides. exporters.c lists them all.
#pragma once
#include "base/output_file.h"
#include "trace/trace.h"

// Reads the input into `trace`.
struct trace_input {
    struct error *(*read)(const void *context, struct trace *trace);
    const void *context;
};

// The file is open and empty, under its draft path. The caller commits it, and names it in errors.
struct exporter {
    const char *type;      // As in --type.
    const char *extension; // With the dot.
    const char *about;
    bool takes_summaries; // Others are never given a summary, which holds no events.
    // Adds the columns that `write` reads. NULL selects everything.
    void (*select)(struct selection *selection);
    // May be NULL. Shrinks each of several traces as soon as it is read.
    struct error *(*reduce)(void *context, struct trace *part);
    struct error *(*write)(struct trace *trace, const struct output_file *file);
    // May be NULL. Used instead of `write` where nothing is filtered: it gives the empty trace a
    // sink and then reads the input, so that no events are held.
    struct error *(*stream)(struct trace_input input, struct trace *trace,
                            const struct output_file *file);
};

extern const struct exporter *const exporters[]; // Ends in NULL.

extern const struct exporter wpl_exporter;
extern const struct exporter summary_exporter;
extern const struct exporter sqlite_exporter;
extern const struct exporter perfetto_exporter;
extern const struct exporter pprof_exporter;
