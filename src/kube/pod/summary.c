#include "kube/pod/summary.h"

#include "base/deadline.h"
#include "base/file.h"
#include "kube/pod/upload.h"
#include "session/worker.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

enum {
    MOST_SECONDS = 20,
    MOST_TABLE_LINES = 12, // With the two of its header.
    LONGEST_LINE = 240
};

static _Noreturn void print_tables(const struct sidecar_options *options, const char *path,
                                   int output)
{
    dup2(output, STDOUT_FILENO);
    limit_own_process(workers_pool() ? take_large_share(workers_pool()) : 0);
    alarm(MOST_SECONDS);
    struct error *err = options->print_summary(path);
    if (err)
        options->listener->say("no summary of %s: %s", path,
                               err->kind == ERROR_NO_MEMORY
                                   ? "it needs more memory than the collector has"
                                   : err->message);
    _exit(err ? EXIT_FAILURE : EXIT_SUCCESS);
}

static void end_table(size_t lines)
{
    if (lines > MOST_TABLE_LINES)
        printf(" ... and %zu more row%s\n", lines - MOST_TABLE_LINES,
               plural((int64_t)(lines - MOST_TABLE_LINES)));
}

// An empty line ends a table.
static void copy_first_rows(FILE *tables)
{
    size_t lines = 0;
    size_t column = 0;
    for (int byte; (byte = getc_unlocked(tables)) != EOF; column = byte == '\n' ? 0 : column + 1) {
        bool is_empty_line = byte == '\n' && !column;
        if (is_empty_line) {
            end_table(lines);
            lines = 0;
        }
        if (lines < MOST_TABLE_LINES && (column < LONGEST_LINE || byte == '\n'))
            putchar(byte);
        lines += byte == '\n' && !is_empty_line;
    }
    end_table(lines);
    fflush(stdout);
}

bool log_summary(const struct sidecar_options *options, const char *path)
{
    forget_credentials();
    CLEANUP(text_deinit) struct text export = {0};
    if (!str_ends_with(str_from(path), ".wpl")) {
        if (!find_export(path, &export))
            return false;
        path = text_chars(&export);
    }
    int ends[2];
    int child = pipe(ends) == 0 ? fork() : -1;
    if (child < 0) {
        options->listener->say("no summary of %s: %s", path, strerror(errno));
        return false;
    }
    if (child == 0)
        print_tables(options, path, ends[1]);
    close(ends[1]);
    FILE *tables = fdopen(ends[0], "r");
    if (tables) {
        copy_first_rows(tables);
        fclose(tables);
    }
    int status = 0;
    waitpid(child, &status, 0);
    if (WIFSIGNALED(status))
        options->listener->say("no summary of %s: %s", path,
                               WTERMSIG(status) == SIGALRM ? "it takes too long"
                                                           : strsignal(WTERMSIG(status)));
    return status == 0;
}
