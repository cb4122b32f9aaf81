#include "base/spelling.h"
#include "cli/message.h"
#include "cli/reading/after_recording.h"
#include "cli/reading/commands.h"
#include "cli/reading/input.h"
#include "cli/reading/output.h"
#include "write/exporter.h"

#include <stdio.h>
#include <strings.h>

static struct error *find_exporter(const char *type, const struct exporter **out)
{
    struct spelling spelling = {.typed = str_from(type)};
    CLEANUP(text_deinit) struct text types = {0};
    for (const struct exporter *const *exporter = exporters; *exporter; exporter++) {
        if (strcmp((*exporter)->type, type) == 0) {
            *out = *exporter;
            return NULL;
        }
        spelling_offer(&spelling, (*exporter)->type);
        text_format(&types, "%s%s", types.length ? ", " : "", (*exporter)->type);
    }
    return spelling.nearest ? spelling_error(&spelling, "export type", "")
                            : error_usage("unknown export type '%s'; the types are %s", type,
                                          text_chars(&types));
}

// The type with the longest extension that `path` ends in; without an extension, nsys's default.
static struct error *type_implied_by(const char *path, const char **out)
{
    const struct exporter *best = NULL;
    size_t length = path ? strlen(path) : 0;
    for (const struct exporter *const *exporter = exporters; *exporter; exporter++) {
        size_t ending = strlen((*exporter)->extension);
        if (length >= ending && strcasecmp(path + length - ending, (*exporter)->extension) == 0 &&
            (!best || ending > strlen(best->extension)))
            best = *exporter;
    }
    *out = best ? best->type : "sqlite";
    static const char *const others[] = {
        ".parquet", ".arrow", ".arrows",   ".json",          ".jsonl", ".csv", ".tsv", ".h5",
        ".hdf",     ".hdf5",  ".txt",      ".html",          ".gz",    ".zst", ".xz",  ".zip",
        ".pb",      ".proto", ".nsys-rep", ".perfetto-trace"};
    const char *ending = path && !best ? strrchr(path, '.') : NULL;
    for (size_t i = 0; ending && i < COUNT_OF(others); i++)
        if (strcasecmp(ending, others[i]) == 0)
            return error_usage("--output: warpline exports no %s files. End the name in .sqlite, "
                               ".pftrace, .pprof, .wpl or .summary.wpl, or choose with --type",
                               ending);
    return NULL;
}

static struct error *read_for_streaming(const void *input, struct trace *trace)
{
    return input_read(input, trace);
}

static struct error *refuse_summaries(const struct exporter *exporter, const struct trace *trace)
{
    if (exporter->takes_summaries || !trace_has_summary(trace))
        return NULL;
    return error_new("a summary holds no events to export as %s; give the full traces",
                     exporter->type);
}

static struct error *convert(const struct input *given, const struct exporter *exporter,
                             const struct output_file *file, const char *path)
{
    struct selection selection =
        exporter->select ? (struct selection){0} : selection_of_everything();
    if (exporter->select)
        exporter->select(&selection);
    struct input guarded = *given, *input = &guarded;
    guarded.options = (struct read_options){.output = path, .reduce = exporter->reduce};
    CLEANUP(trace_deinit) struct trace trace = {0};
    if (exporter->stream && filter_is_empty(&input->filter)) {
        TRY(trace_init(&trace, &selection));
        TRY(error_wrap(
            exporter->stream((struct trace_input){read_for_streaming, input}, &trace, file),
            "exporting to %s", path));
        return refuse_summaries(exporter, &trace);
    }
    TRY(input_load(input, selection, &trace));
    TRY(refuse_summaries(exporter, &trace));
    return error_wrap(exporter->write(&trace, file), "%s", path);
}

// Without a path, the output is named after the input.
static struct error *export_to(const struct input *input, const struct exporter *exporter,
                               struct destination *destination)
{
    TRY(destination_open(destination, input_stem(input), exporter->extension));
    TRY(convert(input, exporter, &destination->file, destination->path));
    return destination_commit(destination);
}

bool export_type_exists(const char *type)
{
    const struct exporter *exporter;
    struct error *err = find_exporter(type, &exporter);
    bool exists = !err;
    error_destroy(err);
    return exists;
}

struct error *export_beside(const char *trace_path, const char *type, bool overwrite)
{
    const struct exporter *exporter;
    TRY(find_exporter(type, &exporter));
    if (exporter == &wpl_exporter)
        return NULL;
    CLEANUP(destination_close) struct destination destination = {.overwrite = overwrite};
    return export_to(&(struct input){.paths = &trace_path, .path_count = 1, .is_silent = true},
                     exporter, &destination);
}

struct error *export_summary(const char *trace_path, const char *path)
{
    CLEANUP(output_file_close) struct output_file file = {0};
    TRY(output_file_open(&file, path));
    TRY(convert(&(struct input){.paths = &trace_path, .path_count = 1, .is_silent = true},
                &summary_exporter, &file, path));
    return output_file_commit(&file, path, true);
}

static struct error *export_traces(const struct arguments *arguments)
{
    CLEANUP(destination_close) struct destination destination = {0};
    TRY(destination_from_arguments(arguments, &destination));
    const char *type = arguments_value(arguments, "type");
    const struct exporter *exporter;
    if (!type)
        TRY(type_implied_by(destination.path, &type));
    TRY(error_wrap(find_exporter(type, &exporter), "--type"));
    CLEANUP(input_deinit) struct input input = {0};
    TRY(input_from_arguments(arguments, &input));
    return export_to(&input, exporter, &destination);
}

static int run_export(const struct arguments *arguments)
{
    return say_error(export_traces(arguments));
}

static void list_types(void)
{
    puts("\nTypes:");
    for (const struct exporter *const *exporter = exporters; *exporter; exporter++)
        printf("  %-10s %s\n", (*exporter)->type, (*exporter)->about);
}

static const struct flag export_flags[] = {
    {.name = "type",
     .letter = 't',
     .value = VALUE_REQUIRED,
     .placeholder = "TYPE",
     .about = "The format; by default, the output's extension decides, or it is sqlite"},
    OUTPUT_FLAGS("FILE", "The file to write; by default, named after the trace"),
    // nsys's, and without meaning here.
    {.name = "lazy", .letter = 'l', .value = VALUE_BOOLEAN},
    {.name = "include-blobs", .value = VALUE_BOOLEAN},
    {.name = "include-json", .value = VALUE_BOOLEAN},
    {0},
};

const struct command export_command = {
    .name = "export",
    .operands = "TRACE...",
    .about = "Convert traces to another format",
    .flags = {export_flags, filter_flags},
    .run = run_export,
    .print_more_help = list_types,
};
