#include "kube/pod/upload.h"

#include "base/program.h"
#include "session/memory_pool.h"

#include <signal.h>
#include <sys/stat.h>

#define UPLOAD_NS (600 * SECONDS)

enum {
    UPLOAD_ATTEMPTS = 3
};

bool find_export(const char *path, struct text *export)
{
    const char *dot = strrchr(path, '.');
    if (!dot || strcmp(dot, ".sqlite") == 0)
        return false;
    text_format(export, "%.*s.sqlite", (int)(dot - path), path);
    struct stat status;
    return lstat(text_chars(export), &status) == 0 && S_ISREG(status.st_mode);
}

static struct error *upload_once(const char *command, const char *path)
{
    CLEANUP(program_result_deinit) struct program_result result = {0};
    const char *const words[] = {"/bin/sh", "-c", command, "upload", path, NULL};
    TRY(program_run(words, deadline_after(UPLOAD_NS), &result));
    if (result.timed_out)
        return error_new("the command took too long");
    return result.status ? error_new("the command ended with status %d: %.*s", result.status,
                                     STR_ARGS(program_last_words(&result)))
                         : NULL;
}

static bool upload(const struct sidecar_options *options, const char *path)
{
    for (int attempt = 1; attempt <= UPLOAD_ATTEMPTS; attempt++) {
        struct error *err = upload_once(options->upload, path);
        if (!err) {
            options->listener->say("uploaded %s", path);
            return true;
        }
        options->listener->say("failed to upload %s (attempt %d of %d): %s", path, attempt,
                               UPLOAD_ATTEMPTS, err->message);
        error_destroy(err);
        if (attempt < UPLOAD_ATTEMPTS)
            sleep(1);
    }
    return false;
}

bool upload_trace(const struct sidecar_options *options, const char *path)
{
    limit_own_process(0);
    signal(SIGPIPE, SIG_DFL);
    CLEANUP(text_deinit) struct text export = {0};
    bool is_uploaded = upload(options, path);
    if (find_export(path, &export))
        is_uploaded &= upload(options, text_chars(&export));
    return is_uploaded;
}
