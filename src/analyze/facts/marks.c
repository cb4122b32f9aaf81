#include "analyze/facts/marks.h"

#include "base/parse.h"

struct str take_until(struct str *rest, const char *separator)
{
    const char *found = memmem(rest->bytes, rest->length, separator, strlen(separator));
    struct str head = {rest->bytes, found ? (size_t)(found - rest->bytes) : rest->length};
    *rest = str_after(*rest, separator);
    return head;
}

struct error *read_place(struct names *names, struct str text, struct frame *out)
{
    *out = (struct frame){0};
    size_t colon = text.length;
    while (colon > 0 && text.bytes[colon - 1] != ':')
        colon--;
    struct str function = {text.bytes + colon, text.length - colon};
    int64_t line;
    struct error *err = parse_integer(take_until(&function, " in "), 0, INT32_MAX, &line);
    if (err || colon == 0) {
        error_destroy(err);
        return NULL;
    }
    out->line = line;
    TRY(names_intern(names, (struct str){text.bytes, colon - 1}, &out->file));
    return names_intern(names, function, &out->function);
}
