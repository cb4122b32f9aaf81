#include "base/program.h"

#include "base/file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

enum {
    OUTPUT_KEPT = 1 << 20
};

bool is_program(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

bool program_find(const char *name, program_filter *accepts, struct text *path)
{
    const char *variable = getenv("PATH");
    struct str folders = str_from(variable ? variable : "/usr/local/bin:/usr/bin:/bin");
    for (struct str folder; str_next_item(&folders, ':', &folder);) {
        text_clear(path);
        text_append(path, folder.length ? folder : STR("."));
        text_format(path, "/%s", name);
        if (!path->failed && is_program(path->bytes) && (!accepts || accepts(path->bytes)))
            return true;
    }
    text_clear(path);
    return false;
}

// Output goes to nameless files. With pipes, a daemon that the program starts would keep the
// reader waiting, or die of SIGPIPE once it has gone.
static int open_nameless_file(void)
{
#ifdef __linux__
    int descriptor = memfd_create("warpline-output", MFD_CLOEXEC);
    if (descriptor >= 0)
        return descriptor;
#endif
    FILE *file = tmpfile();
    if (!file)
        return -1;
    int copy = fcntl(fileno(file), F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    fclose(file);
    return copy;
}

static void read_ending(int descriptor, struct text *out)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return;
    char piece[8192];
    off_t at = status.st_size > OUTPUT_KEPT ? status.st_size - OUTPUT_KEPT : 0;
    for (ssize_t count; at < status.st_size; at += count) {
        count = pread(descriptor, piece, sizeof piece, at);
        if (count <= 0)
            return;
        text_append(out, (struct str){piece, (size_t)count});
    }
}

// Returns only on failure, with errno set.
static void become_program(const char *const *words, int output, int errors)
{
    setpgid(0, 0);
#ifdef __linux__
    prctl(PR_SET_PDEATHSIG, SIGTERM); // Ctrl-C no longer reaches it, in its own group.
#endif
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    // The copies keep one dup2() from closing another's source, where the caller lacks a stream.
    int streams[] = {open("/dev/null", O_RDONLY | O_CLOEXEC), output, errors};
    for (int i = 0; i <= STDERR_FILENO; i++)
        streams[i] = fcntl(streams[i], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    for (int i = 0; i <= STDERR_FILENO; i++)
        dup2(streams[i], i);
    execv(words[0], (char *const *)words);
}

// Returns as waitpid() does: 0 if the child still runs at the deadline.
static pid_t wait_until(pid_t child, struct deadline deadline, int *status)
{
    for (int64_t pause = 100 * MICROSECONDS;; pause += pause < 10 * MILLISECONDS ? pause / 4 : 0) {
        pid_t ended = waitpid(child, status, WNOHANG);
        if (ended != 0 || deadline_passed(deadline))
            return ended;
        struct timespec span = timespec_from_ns(pause);
        nanosleep(&span, NULL);
    }
}

void child_kill(int child)
{
    int status;
    // It may have died and been reaped, and its id be another's.
    if (waitpid(child, &status, WNOHANG) == 0 && kill(child, SIGKILL) == 0)
        wait_until(child, deadline_after(SECONDS), &status);
}

static struct error *supervise(pid_t child, struct deadline deadline, struct program_result *result)
{
    int status = 0;
    setpgid(child, child);
    pid_t ended = wait_until(child, deadline, &status);
    if (ended < 0)
        return error_system(errno, "cannot wait for it");
    result->timed_out = ended == 0;
    if (result->timed_out) {
        kill(-child, SIGKILL);
        // A process stuck in a driver outlives even SIGKILL.
        wait_until(child, deadline_after(SECONDS), &status);
    }
    result->status = result->timed_out     ? 128 + SIGKILL
                     : WIFSIGNALED(status) ? 128 + WTERMSIG(status)
                                           : WEXITSTATUS(status);
    return NULL;
}

struct error *program_run(const char *const *words, struct deadline deadline,
                          struct program_result *result)
{
    CLEANUP(close_descriptor) int output = open_nameless_file();
    CLEANUP(close_descriptor) int errors = open_nameless_file();
    volatile int *exec_failure =
        mmap(NULL, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (exec_failure == MAP_FAILED)
        return &error_no_memory;
    pid_t child = output < 0 || errors < 0 ? -1 : fork();
    if (child == 0) {
        become_program(words, output, errors);
        *exec_failure = errno;
        _exit(127);
    }
    int code = child < 0 ? errno : 0;
    struct error *err = child < 0 ? NULL : supervise(child, deadline, result);
    code = code ? code : *exec_failure;
    munmap((void *)exec_failure, sizeof(int));
    TRY(error_wrap(err, "%s", words[0]));
    if (code)
        return error_system(code, "cannot run %s", words[0]);
    read_ending(output, &result->output);
    read_ending(errors, &result->errors);
    TRY(text_check(&result->output));
    return text_check(&result->errors);
}

static struct str last_line(struct str text)
{
    while (text.length && isspace((unsigned char)text.bytes[text.length - 1]))
        text.length--;
    size_t start = text.length;
    while (start > 0 && text.bytes[start - 1] != '\n' && text.bytes[start - 1] != '\r')
        start--;
    return (struct str){text.bytes + start, text.length - start};
}

struct str program_last_words(const struct program_result *result)
{
    struct str line = last_line(text_str(&result->errors));
    return line.length ? line : last_line(text_str(&result->output));
}

void program_result_deinit(struct program_result *result)
{
    text_deinit(&result->output);
    text_deinit(&result->errors);
}
