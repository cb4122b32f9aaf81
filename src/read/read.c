#include "read/read.h"

#include "base/parallel.h"
#include "base/sort.h"
#include "read/reader.h"
#include "trace/merge.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct part {
    const char *path;
    bool was_found;  // In a folder, where other files may lie too.
    bool is_foreign; // Found, and no trace.
    struct trace trace;
};

struct job {
    const struct selection *selection;
    struct arena paths;
    ARRAY(struct part) parts;
};

static void job_deinit(struct job *job)
{
    for (size_t i = 0; i < job->parts.count; i++)
        trace_deinit(&job->parts.items[i].trace);
    free(job->parts.items);
    arena_deinit(&job->paths);
}

static const struct reader *find_reader(const struct source *source)
{
    for (const struct reader *const *reader = readers; *reader; reader++)
        if ((*reader)->reads_folders == source->is_folder && (*reader)->claims(source))
            return *reader;
    return NULL;
}

static const char *compression_name(const struct source *source)
{
    return source->compression == COMPRESSION_GZIP ? "gzip" : "zstd";
}

static struct error *explain_foreign(const struct source *source)
{
    static const char *const packings[][2] = {
        {"\xfd"
         "7zXZ",
         "xz"},
        {"BZh", "bzip2"},
        {"PK\x03\x04", "zip"},
        {"\x04\x22\x4d\x18", "lz4"},
    };
    for (size_t i = 0; i < COUNT_OF(packings); i++)
        if (str_starts_with(source->head, packings[i][0]))
            return error_new("it is compressed with %s; decompress it first", packings[i][1]);
    if (source->compression && source->head.length == 0)
        return error_new("its %s data is empty, damaged or cut off", compression_name(source));
    if (str_starts_with(source->head, "version https://git-lfs"))
        return error_new("it is a Git LFS pointer, not the trace itself; run `git lfs pull`");
    return error_new("it is not a trace: warpline reads .wpl files, session folders, nsys SQLite "
                     "exports and PyTorch profiler JSON");
}

static struct error *read_part(struct part *part, struct trace *trace)
{
    CLEANUP(source_close) struct source source = {0};
    TRY(source_open(&source, part->path));
    const struct reader *reader = find_reader(&source);
    part->is_foreign = !reader && part->was_found;
    if (!reader)
        return part->is_foreign ? NULL : explain_foreign(&source);
    if (source.compression && !reader->reads_compressed)
        return error_new("it is %s compressed with %s; decompress it first", reader->what,
                         compression_name(&source));
    return reader->read(&source, trace);
}

// `path` with `to` in place of its ending `from`, if such a file exists.
static const char *sibling(struct job *job, const char *path, const char *from, const char *to)
{
    if (!str_ends_with(str_from(path), from))
        return NULL;
    const char *other =
        arena_format(&job->paths, "%.*s%s", (int)(strlen(path) - strlen(from)), path, to);
    return other && access(other, F_OK) == 0 ? other : NULL;
}

// An export beside its recording holds the same events, which must not count twice.
static bool repeats_sibling(struct job *job, const char *path)
{
    return sibling(job, path, ".sqlite", ".wpl") || sibling(job, path, ".summary.wpl", ".wpl") ||
           sibling(job, path, ".nsys-rep", ".wpl") || sibling(job, path, ".nsys-rep", ".sqlite");
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static struct error *add_found(struct job *job, const char *folder, const char *name)
{
    const char *path = arena_format(&job->paths, "%s%s%s", folder,
                                    str_ends_with(str_from(folder), "/") ? "" : "/", name);
    if (!path)
        return &error_no_memory;
    return repeats_sibling(job, path)
               ? NULL
               : ARRAY_PUSH(&job->parts, (struct part){.path = path, .was_found = true});
}

static int compare_entries(const struct dirent **left, const struct dirent **right)
{
    return compare_naturally((*left)->d_name, (*right)->d_name);
}

static struct error *add_folder(struct job *job, const char *folder)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_visible, compare_entries);
    if (count < 0)
        return error_system(errno, "cannot list it");
    struct error *err = count == 0 ? error_new("the folder holds no trace") : NULL;
    for (int i = 0; i < count; i++) {
        err = err ? err : add_found(job, folder, entries[i]->d_name);
        free(entries[i]);
    }
    free((void *)entries);
    return err;
}

static struct error *add_given(struct job *job, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0) {
        const char *recorded = sibling(job, path, ".nsys-rep", ".wpl");
        recorded = recorded ? recorded : sibling(job, path, ".qdrep", ".wpl");
        recorded = recorded ? recorded : sibling(job, path, "", ".wpl");
        path = recorded ? recorded : path;
    } else if (S_ISDIR(status.st_mode) &&
               !find_reader(&(struct source){.path = path, .is_folder = true})) {
        return add_folder(job, path);
    }
    return ARRAY_PUSH(&job->parts, (struct part){.path = path});
}

// A job's folder often holds empty logs and markers.
static bool is_empty_bystander(const struct part *part)
{
    struct stat status;
    return part->was_found && stat(part->path, &status) == 0 && !S_ISDIR(status.st_mode) &&
           status.st_size == 0;
}

static struct error *read_piece(void *context, size_t piece, size_t worker)
{
    (void)worker;
    struct job *job = context;
    struct part *part = &job->parts.items[piece];
    part->is_foreign = is_empty_bystander(part);
    if (part->is_foreign)
        return NULL;
    TRY(trace_init(&part->trace, job->selection));
    return error_wrap(read_part(part, &part->trace), "%s", part->path);
}

static struct error *read_parts(struct job *job)
{
    // With fewer traces than cores, it is quicker to give each of them all the cores in turn.
    if (job->parts.count >= parallel_worker_count())
        return parallel_for(job->parts.count, read_piece, job);
    for (size_t i = 0; i < job->parts.count; i++)
        TRY(read_piece(job, i, 0));
    return NULL;
}

static struct error *join_parts(struct job *job, const char *first_path, struct trace *trace)
{
    size_t foreign = 0;
    const char *example = NULL;
    for (size_t i = 0; i < job->parts.count; i++) {
        const struct part *part = &job->parts.items[i];
        int64_t origin = part->trace.origin_wall_ns;
        if (origin && (!trace->origin_wall_ns || origin < trace->origin_wall_ns))
            trace->origin_wall_ns = origin;
        if (part->is_foreign && foreign++ == 0)
            example = part->path;
    }
    if (foreign == job->parts.count)
        return error_new("%s: the folder holds no trace", first_path);
    if (foreign)
        TRY(trace_warn(trace, "left out, as not a trace: %s%s", example,
                       foreign > 1 ? " and others" : ""));
    for (size_t i = 0; i < job->parts.count; i++) {
        struct part *part = &job->parts.items[i];
        if (part->trace.losses[LOSS_CUT_BYTES])
            TRY(trace_warn(trace, "%s is cut off", part->path));
        if (!part->is_foreign)
            TRY(error_wrap(trace_absorb(trace, &part->trace), "%s", part->path));
        trace_deinit(&part->trace);
    }
    return NULL;
}

struct error *read_traces(const char *const *paths, size_t count, struct trace *trace)
{
    CLEANUP(job_deinit) struct job job = {.selection = &trace->selection};
    for (size_t i = 0; i < count; i++)
        TRY(error_wrap(add_given(&job, paths[i]), "%s", paths[i]));
    struct part *first = job.parts.items;
    if (job.parts.count == 1 && !first->was_found)
        return error_wrap(read_part(first, trace), "%s", first->path);
    TRY(read_parts(&job));
    return join_parts(&job, paths[0], trace);
}

struct error *read_trace(const char *path, struct trace *trace)
{
    return read_traces(&path, 1, trace);
}
