// The folder that --every fills. Each file's name begins with the moment of its capture, in Unix
// milliseconds, and the files of one moment are one capture of a job on several hosts.
#pragma once
#include "analyze/job/budget.h"
#include "analyze/trend/changes.h"

enum shelf {
    SHELF_SUMMARIES,
    SHELF_RECENT, // The newest full traces, which a change may yet make worth keeping.
    SHELF_KEPT,
    SHELF_COUNT
};
extern const char *const shelf_names[SHELF_COUNT];

struct history_file {
    int64_t moment;
    const char *path;
    int64_t size;
};

// A zeroed one is empty.
struct history_files {
    ARRAY(struct history_file) list; // By moment.
    struct arena arena;
};

MUST_CHECK struct error *list_shelf(const char *folder, enum shelf shelf,
                                    struct history_files *out);
void history_files_deinit(struct history_files *files);
size_t end_of_moment(const struct history_files *files, size_t first);

// A zeroed one may be deinitialised. It stays put.
struct read_capture {
    struct trace trace;
    job_facts facts;
    struct job_graph job;
};
// Of the moment whose first file that is.
MUST_CHECK struct error *read_capture(const struct history_files *files, size_t first,
                                      struct read_capture *out);
void read_capture_deinit(struct read_capture *capture);

struct trend_point {
    size_t first_file;
    int64_t step; // The mean; 0 if the capture has no whole step, or cannot be read.
    int64_t budget[CATEGORY_COUNT];
};

struct trend {
    ARRAY(struct trend_point) points; // One for each moment.
    ARRAY(size_t) stepped;            // The points that have steps. Changes count among these.
    change_list changes;
    size_t unreadable;
};
// From `first_file` on. `out` is zeroed.
MUST_CHECK struct error *read_trend(const struct history_files *summaries, size_t first_file,
                                    struct trend *out);
void trend_deinit(struct trend *trend);
