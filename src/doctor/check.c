#include "doctor/check.h"

#include "base/arena.h"
#include "base/file.h"
#include "doctor/wire.h"

#include <stdlib.h>
#include <unistd.h>

static struct arena peeked;

static void send_line(const struct examination *exam, char kind, enum check_status status,
                      const char *fix, const char *format, va_list arguments)
{
    CLEANUP(text_deinit) struct text record = {0};
    text_format(&record, "%c%c", kind, '0' + status);
    text_format_list(&record, format, arguments);
    text_format(&record, "%c%s%c", '\0', fix, '\0');
    error_destroy(write_all(exam->pipe, record.bytes, record.length));
}

void tell(const struct examination *exam, enum check_status status, const char *fix,
          const char *detail_format, ...)
{
    va_list arguments;
    va_start(arguments, detail_format);
    send_line(exam, WIRE_FINDING, status, fix, detail_format, arguments);
    va_end(arguments);
}

void tell_if_stuck(const struct examination *exam, enum check_status status, const char *fix,
                   const char *detail_format, ...)
{
    va_list arguments;
    va_start(arguments, detail_format);
    send_line(exam, WIRE_IF_STUCK, status, fix, detail_format, arguments);
    va_end(arguments);
}

static const char *keep(struct str text)
{
    const char *copy = arena_copy(&peeked, text);
    return copy ? copy : "";
}

const char *peek(const char *path)
{
    CLEANUP(text_deinit) struct text content = {0};
    error_destroy(file_read(path, 1 << 20, &content));
    struct str text = text_str(&content);
    text.length -= str_ends_with(text, "\n");
    return keep(text);
}

const char *peek_field(const char *path, const char *key)
{
    struct str lines = str_from(peek(path));
    for (struct str line; str_next_item(&lines, '\n', &line);) {
        if (!str_starts_with(line, key))
            continue;
        size_t skipped = strlen(key) + strspn(line.bytes + strlen(key), " \t");
        return keep((struct str){line.bytes + skipped, line.length - skipped});
    }
    return "";
}

bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}
