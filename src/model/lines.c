#include "model/lines.h"

#include "trace/patterns.h"

#include <inttypes.h>

// PyTorch's profiler cuts the start off each path, so the standard library is known by its modules.
static const char standard_modules[] =
    "_collections_abc _compression _weakrefset abc argparse ast asyncio base64 bisect bz2 codecs "
    "collections concurrent contextlib "
    "contextvars copy copyreg csv ctypes dataclasses datetime decimal dis email encodings enum "
    "fnmatch fractions functools genericpath "
    "gettext glob gzip hashlib heapq hmac http importlib inspect io json linecache locale logging "
    "lzma multiprocessing numbers operator os "
    "pathlib pickle pkgutil platform posixpath pprint queue random re runpy secrets selectors "
    "shutil signal site sitecustomize socket "
    "socketserver ssl statistics string struct subprocess tarfile tempfile textwrap threading "
    "timeit tokenize traceback types typing "
    "unittest urllib uuid warnings weakref zipfile";

void line_finder_deinit(struct line_finder *finder)
{
    map_deinit(&finder->line_of_stack);
}

static bool is_standard_module(struct str name)
{
    struct str modules = str_from(standard_modules);
    name.length -= str_ends_with(name, ".py") ? strlen(".py") : 0;
    for (struct str module; str_next_item(&modules, ' ', &module);)
        if (str_equal(module, name))
            return true;
    return false;
}

bool is_library_file(struct str path)
{
    // Code that was generated, and the machinery that runs it, is no more the user's to change.
    if (path.length == 0 ||
        (path.bytes[0] == '<' && !str_is(path, "<string>") && !str_is(path, "<stdin>") &&
         !str_starts_with(path, "<ipython")) ||
        CONTAINS_ANY(path, "torchinductor_", "torch_compile_cache", "/sitecustomize.py",
                     "/_warpline_"))
        return true;
    bool is_installed = str_contains(path, "-packages/");
    if (!is_installed && str_contains(path, "/lib/python3"))
        return true;
    struct str rest = is_installed ? str_after(path, "-packages/") : path, top = STR("");
    str_next_item(&rest, '/', &top);
    if (top.length == 0)
        return CONTAINS_ANY(path, "/torch/nn/", "/torch/_", "/torch/autograd/", "/torch/utils/",
                            "/torch/optim/", "/torch/cuda/", "/torch/distributed/");
    return str_is(top, "torch") || str_is(top, "triton") || str_is(top, "warpline") ||
           (!is_installed && is_standard_module(top));
}

struct error *find_line(struct line_finder *finder, int64_t stack, stack_id *out)
{
    const struct trace *trace = finder->trace;
    int64_t at = stack;
    const uint64_t *known = NULL;
    for (; at; at = stacks_frame(trace->stacks, at).caller) {
        known = map_find(&finder->line_of_stack, (uint64_t)at);
        struct frame frame = stacks_frame(trace->stacks, at);
        if (known || (frame.line > 0 && !is_library_file(names_text(trace->names, frame.file))))
            break;
    }
    *out = (stack_id)(known ? (int64_t)*known : at);
    // All that was walked is remembered, so that deep stacks are walked once.
    for (int64_t walked = stack; walked != at; walked = stacks_frame(trace->stacks, walked).caller)
        TRY(map_put(&finder->line_of_stack, (uint64_t)walked, *out));
    return at && !known ? map_put(&finder->line_of_stack, (uint64_t)at, *out) : NULL;
}

void append_line(struct text *out, const struct trace *trace, int64_t stack)
{
    enum {
        LONGEST_SHOWN = 48
    };
    struct frame frame = stacks_frame(trace->stacks, stack);
    struct str file = names_text(trace->names, frame.file);
    for (const char *slash;
         file.length > LONGEST_SHOWN && (slash = memchr(file.bytes, '/', file.length));)
        file = (struct str){slash + 1, file.length - (size_t)(slash + 1 - file.bytes)};
    text_format(out, "%.*s:%" PRId64, STR_ARGS(file), frame.line);
}

bool is_in_worker_loop(const struct trace *trace, int64_t stack)
{
    for (struct frame frame; stack; stack = frame.caller) {
        frame = stacks_frame(trace->stacks, stack);
        if (str_is(names_text(trace->names, frame.function), "_worker_loop"))
            return true;
    }
    return false;
}
