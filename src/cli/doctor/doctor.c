#include "cli/doctor/doctor.h"

#include "base/file.h"
#include "base/output_file.h"
#include "base/parse.h"
#include "cli/message.h"
#include "doctor/diagnosis.h"
#include "doctor/tiny_job.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#define DEFAULT_TIMEOUT_NS (4 * SECONDS)

// The only variables whose values a bundle holds.
static const char *const harmless_variables[] = {
    "CUDA_VISIBLE_DEVICES",
    "NVIDIA_VISIBLE_DEVICES",
    "NVIDIA_DRIVER_CAPABILITIES",
    "CUDA_INJECTION64_PATH",
    "NVTX_INJECTION64_PATH",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "TMPDIR",
    "WARPLINE_CUPTI",
    "WARPLINE_DIR",
    "WARPLINE_NSYS",
};

static void append_member(struct text *json, const char *before, const char *key, const char *value)
{
    text_format(json, "%s\"%s\": ", before, key);
    text_append_json(json, str_from(value));
}

static void append_json(const struct diagnosis *diagnosis, struct text *json)
{
    for (size_t i = 0; i < diagnosis->lines.count; i++) {
        const struct check_line *line = &diagnosis->lines.items[i];
        append_member(json, i ? ",\n {" : "[{", "check", line->check);
        append_member(json, ", ", "status", check_status_word(line->status));
        append_member(json, ", ", "detail", line->detail);
        append_member(json, ", ", "fix", line->fix);
        text_append_char(json, '}');
    }
    text_append(json, STR("]\n"));
}

static void append_plain(const struct diagnosis *diagnosis, struct text *text)
{
    static const char *const colours[] = {"\033[32m", "\033[33m", "\033[31m", "\033[2m"};
    bool has_colour = isatty(STDOUT_FILENO) && !*variable("NO_COLOR");
    for (size_t i = 0; i < diagnosis->lines.count; i++) {
        const struct check_line *line = &diagnosis->lines.items[i];
        bool is_summary = i + 1 == diagnosis->lines.count;
        text_format(text, "%s%s%-4s%s  %-17s", is_summary ? "\n" : "",
                    has_colour ? colours[line->status] : "", check_status_word(line->status),
                    has_colour ? "\033[0m" : "", line->check);
        text_append_printable(text, str_from(line->detail));
        if (*line->fix)
            text_format(text, "\n%23s%s: %s", "", is_summary ? "run" : "fix", line->fix);
        text_append_char(text, '\n');
    }
}

static struct error *write_bundle(const struct diagnosis *diagnosis, const char *path,
                                  bool overwrite)
{
    CLEANUP(text_deinit) struct text json = {0};
    struct utsname machine = {0};
    uname(&machine);
    append_member(&json, "{", "warpline", WARPLINE_VERSION);
    append_member(&json, ",\n", "kernel", machine.release);
    append_member(&json, ",\n", "architecture", machine.machine);
    append_member(&json, ",\n", "system", peek_field("/etc/os-release", "PRETTY_NAME="));
    text_append(&json, STR(",\n\"environment\": {"));
    for (size_t i = 0, count = 0; i < COUNT_OF(harmless_variables); i++)
        if (getenv(harmless_variables[i]))
            append_member(&json, count++ ? ", " : "", harmless_variables[i],
                          getenv(harmless_variables[i]));
    text_append(&json, STR("},\n\"checks\": "));
    append_json(diagnosis, &json);
    text_append(&json, STR("}\n"));
    TRY(text_check(&json));
    CLEANUP(output_file_close) struct output_file file = {0};
    TRY(output_file_open(&file, path));
    TRY(error_wrap(write_all(file.descriptor, json.bytes, json.length), "%s", path));
    TRY(output_file_commit(&file, path, overwrite));
    say("wrote %s", path);
    return NULL;
}

static struct error *examine(const struct arguments *arguments, bool *has_failure)
{
    if (arguments->operands.count)
        return error_usage("doctor: unexpected '%s'", arguments->operands.items[0]);
    int64_t timeout_ns = DEFAULT_TIMEOUT_NS;
    const char *timeout = arguments_value(arguments, "timeout");
    if (timeout)
        TRY(error_wrap(parse_duration(str_from(timeout), &timeout_ns), "--timeout"));
    CLEANUP(diagnosis_deinit) struct diagnosis diagnosis = {0};
    TRY(diagnose(deadline_after(timeout_ns), &diagnosis));
    for (size_t i = 0; i < diagnosis.lines.count; i++)
        *has_failure |= diagnosis.lines.items[i].status == CHECK_FAIL;
    CLEANUP(text_deinit) struct text text = {0};
    (arguments_enabled(arguments, "json") ? append_json : append_plain)(&diagnosis, &text);
    TRY(text_check(&text));
    fputs(text.bytes, stdout);
    const char *bundle = arguments_value(arguments, "bundle");
    return bundle
               ? write_bundle(&diagnosis, bundle, arguments_enabled(arguments, "force-overwrite"))
               : NULL;
}

int run_doctor(const struct arguments *arguments)
{
    bool has_failure = false;
    int status = say_error(examine(arguments, &has_failure));
    return status ? status : has_failure;
}

static int run_tiny_job(const struct arguments *arguments)
{
    bool uses_gpu = str_is(str_from(arguments->operands.items[0]), "cuda");
    return uses_gpu ? tiny_job_launch_kernels() : tiny_job_emit_ranges();
}

const struct command tiny_job_command = {
    .name = "tiny-job",
    .operands = "nvtx|cuda",
    .about = "Be the job of the doctor's live tests",
    .is_internal = true,
    .run = run_tiny_job,
};
