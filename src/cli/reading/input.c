#include "cli/reading/input.h"

#include "cli/message.h"
#include "read/read.h"

#include <errno.h>
#include <stdio.h>

struct error *input_from_arguments(const struct arguments *arguments, struct input *out)
{
    if (arguments->operands.count == 0)
        return error_usage("name a trace to read, such as report1.wpl");
    *out =
        (struct input){(const char *const *)arguments->operands.items, arguments->operands.count};
    return filter_from_arguments(arguments, &out->filter);
}

void input_deinit(struct input *input)
{
    filter_deinit(&input->filter);
}

struct error *input_read(const struct input *input, struct trace *trace)
{
    TRY(read_traces(input->paths, input->path_count, trace));
    if (!input->is_silent)
        say_trace_warnings(trace);
    return NULL;
}

struct error *input_load(const struct input *input, struct selection selection, struct trace *trace)
{
    filter_select(&input->filter, &selection);
    TRY(trace_init(trace, &selection));
    TRY(input_read(input, trace));
    return filter_apply(&input->filter, trace);
}

struct str input_stem(const struct input *input)
{
    static const char *const endings[] = {"/",       ".gz",       ".zst", ".json",
                                          ".sqlite", ".nsys-rep", ".wpl"};
    struct str stem = str_from(input->paths[0]);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (str_ends_with(stem, endings[i]) && stem.length > strlen(endings[i]))
            stem.length -= strlen(endings[i]);
    return str_is(stem, ".") || str_is(stem, "..") ? STR("job") : stem;
}

void append_input_title(struct text *out, const struct input *input)
{
    struct str path = str_from(input->paths[0]), name = path;
    for (struct str part; str_next_item(&path, '/', &part);)
        name = part.length > 0 ? part : name;
    text_append(out, name);
    if (input->path_count > 1)
        text_format(out, " and %zu more", input->path_count - 1);
    if (!filter_is_empty(&input->filter))
        text_append(out, STR(", filtered"));
}

struct error *print_text(const struct text *text)
{
    TRY(text_check(text));
    fwrite(text_chars(text), 1, text->length, stdout);
    return NULL;
}

struct error *hint_at_overwriting(struct error *err, const char *path)
{
    if (!err || err->system_code != EEXIST)
        return err;
    error_destroy(err);
    return error_new("%s exists; --force-overwrite replaces it", path);
}
