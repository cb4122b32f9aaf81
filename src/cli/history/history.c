#include "cli/history/history.h"

#include "base/folder.h"
#include "cli/reading/input.h"

#include <stdlib.h>
#include <sys/stat.h>

const char *const shelf_names[SHELF_COUNT] = {"summaries", "recent", "kept"};

struct listing {
    const char *path;
    struct history_files *files;
};

static struct error *add_file(void *context, const char *name)
{
    struct listing *listing = context;
    char *rest;
    struct history_file file = {.moment = strtoll(name, &rest, 10)};
    if (file.moment <= 0 || *rest != '-' || !str_ends_with(str_from(name), ".wpl"))
        return NULL;
    file.path = arena_format(&listing->files->arena, "%s/%s", listing->path, name);
    if (!file.path)
        return &error_no_memory;
    struct stat status;
    if (stat(file.path, &status) != 0) // Another host has just thinned it out.
        return NULL;
    file.size = most((int64_t)status.st_blocks * 512, status.st_size);
    return ARRAY_PUSH(&listing->files->list, file);
}

static int compare_files(const void *left, const void *right)
{
    const struct history_file *a = left, *b = right;
    return a->moment != b->moment ? COMPARE(a->moment, b->moment) : strcmp(a->path, b->path);
}

struct error *list_shelf(const char *folder, enum shelf shelf, struct history_files *out)
{
    struct listing listing = {arena_format(&out->arena, "%s/%s", folder, shelf_names[shelf]), out};
    if (!listing.path)
        return &error_no_memory;
    TRY(for_each_name_in(listing.path, add_file, &listing));
    SORT(&out->list, compare_files);
    return NULL;
}

void history_files_deinit(struct history_files *files)
{
    free(files->list.items);
    arena_deinit(&files->arena);
}

size_t end_of_moment(const struct history_files *files, size_t first)
{
    size_t end = first;
    while (end < files->list.count &&
           files->list.items[end].moment == files->list.items[first].moment)
        end++;
    return end;
}

struct error *read_capture(const struct history_files *files, size_t first,
                           struct read_capture *out)
{
    CLEANUP(free_pointer) ARRAY(const char *) paths = {0};
    for (size_t i = first, end = end_of_moment(files, first); i < end; i++)
        TRY(ARRAY_PUSH(&paths, files->list.items[i].path));
    struct input input = {.paths = paths.items, .path_count = paths.count, .is_silent = true};
    TRY(input_load_facts(&input, (struct facts_request){.wanted = FACTS_GRAPH}, &out->trace,
                         &out->facts));
    return job_graph_init(&out->job, &out->trace, &out->facts);
}

void read_capture_deinit(struct read_capture *capture)
{
    job_graph_deinit(&capture->job);
    job_facts_deinit(&capture->facts);
    trace_deinit(&capture->trace);
}

static struct error *read_point(const struct history_files *summaries, struct trend_point *point)
{
    CLEANUP(read_capture_deinit) struct read_capture capture = {0};
    CLEANUP(free_pointer) budget rows = {0};
    TRY(read_capture(summaries, point->first_file, &capture));
    if (!capture.job.has_loop)
        return NULL;
    TRY(make_budget(&capture.job, false, &rows));
    for (size_t i = 0; i < rows.count; i++) {
        point->budget[rows.items[i].category] += rows.items[i].time;
        point->step += rows.items[i].time;
    }
    return NULL;
}

struct error *read_trend(const struct history_files *summaries, size_t first_file,
                         struct trend *out)
{
    CLEANUP(free_pointer) ARRAY(int64_t) steps = {0};
    for (size_t at = first_file; at < summaries->list.count; at = end_of_moment(summaries, at)) {
        struct trend_point point = {.first_file = at};
        struct error *err = read_point(summaries, &point);
        out->unreadable += err != NULL;
        error_destroy(err);
        if (point.step > 0) {
            TRY(ARRAY_PUSH(&steps, point.step));
            TRY(ARRAY_PUSH(&out->stepped, out->points.count));
        }
        TRY(ARRAY_PUSH(&out->points, point));
    }
    return find_changes(steps.items, steps.count, &out->changes);
}

void trend_deinit(struct trend *trend)
{
    free(trend->points.items);
    free(trend->stepped.items);
    free(trend->changes.items);
}
