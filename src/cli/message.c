#include "cli/message.h"

#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct message_state message_state;

void say_only_to(const char *path)
{
    snprintf(message_state.only_log, sizeof message_state.only_log, "%s", path ? path : "");
}

static void copy_to_log(struct str line)
{
    const char *log = message_state.only_log[0] ? message_state.only_log : getenv("WARPLINE_LOG");
    if (!log || !*log || strcmp(log, "stderr") == 0)
        return;
    CLEANUP(close_descriptor)
    int descriptor = strcmp(log, "stdout") == 0
                         ? dup(STDOUT_FILENO)
                         : open(log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK, 0666);
    if (descriptor >= 0)
        error_destroy(write_all(descriptor, line.bytes, line.length));
}

void say(const char *format, ...)
{
    CLEANUP(text_deinit) struct text raw = {0};
    va_list arguments;
    va_start(arguments, format);
    text_format_list(&raw, format, arguments);
    va_end(arguments);

    CLEANUP(text_deinit) struct text line = {0};
    text_append(&line, STR("warpline: "));
    text_append_printable(&line, text_str(&raw));
    text_append_char(&line, '\n');
    struct str whole =
        raw.failed || line.failed ? STR("warpline: out of memory\n") : text_str(&line);
    // One write, so that the line is not torn by the job's own output.
    if (!message_state.only_log[0])
        error_destroy(write_all(STDERR_FILENO, whole.bytes, whole.length));
    copy_to_log(whole);
}

int say_error(struct error *err)
{
    if (!err)
        return EXIT_SUCCESS;
    say("%s", err->message);
    int status = err->kind == ERROR_USAGE ? EXIT_USAGE : EXIT_FAILURE;
    error_destroy(err);
    return status;
}

static bool was_said(const char *text)
{
    for (size_t i = 0; i < COUNT_OF(message_state.said); i++)
        if (message_state.said[i] == str_hash(str_from(text)))
            return true;
    return false;
}

void say_once(const char *text)
{
    if (was_said(text))
        return;
    message_state.said[message_state.said_count++ % COUNT_OF(message_state.said)] =
        str_hash(str_from(text));
    say("%s", text);
}

void say_trace_warnings(const struct trace *trace)
{
    for (size_t i = 0; i < trace->warnings.count; i++) {
        const char *warning = names_text(trace->names, trace->warnings.items[i]).bytes;
        if (!was_said(warning))
            say("%s", warning);
    }
    for (size_t loss = 0; loss < LOSS_COUNT; loss++)
        if (trace->losses[loss] && loss_descriptions[loss].is_warning)
            say("%s", loss_sentence(loss, trace->losses[loss]).text);
}
