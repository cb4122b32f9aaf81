// cuda-sim [COMMAND]...: a fake CUDA job, scripted by its arguments or its standard input.
#include "../job/gpu.h"
#include "../job/util.h"
#include "command.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char results[256];
// Kernel names point into the script, and CUPTI may read them until the process ends.
static char **kept_lines;
static size_t kept_count;

void reply(const char *format, ...)
{
    size_t used = strlen(results);
    va_list args;
    va_start(args, format);
    vsnprintf(results + used, sizeof results - used, format, args);
    va_end(args);
}

uint64_t number(const char *word)
{
    if (strcmp(word, "forever") == 0)
        return UINT64_MAX;
    char *end;
    uint64_t value = strtoull(word, &end, 10);
    if (end == word || *end || *word == '-')
        die("`%s` is not a number", word);
    return value;
}

static void acknowledge(const char *name)
{
    printf("ok %s%s%s\n", name, *results ? " " : "", results);
    fflush(stdout);
    *results = '\0';
}

static const struct command *find_command(const char *name)
{
    const struct command *const tables[] = {cuda_commands, nvtx_commands, thread_commands,
                                            cupti_commands, process_commands};
    for (size_t i = 0; i < sizeof tables / sizeof tables[0]; i++)
        for (const struct command *command = tables[i]; command->name; command++)
            if (strcmp(command->name, name) == 0)
                return command;
    die("unknown command `%s`", name);
}

// Runs one command, and returns the words after it.
static char **run_command(char **words)
{
    const struct command *command = find_command(*words++);
    for (int i = 0; i < command->argument_count; i++)
        if (!words[i])
            die("`%s` takes %d arguments", command->name, command->argument_count);
    if (strcmp(command->name, "cupti") != 0)
        gpu_choose_cupti(13); // A job has its CUPTI from the start.
    command->run(words);
    return words + command->argument_count;
}

// The child runs the commands up to `done`, silently. The parent waits, and shares a failure.
static char **run_fork(char **words)
{
    char **end = words;
    for (; !*end || strcmp(*end, "done") != 0; end++)
        if (!*end)
            die("`fork` needs a `done`");
    pid_t child = fork();
    if (child < 0)
        die("fork: %s", strerror(errno));
    if (child == 0) {
        while (words < end)
            words = run_command(words);
        exit(0);
    }
    int status;
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR)
            die("waitpid: %s", strerror(errno));
    if (status != 0)
        exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    reply("pid=%d", child);
    return end + 1;
}

static void run_words(char **words)
{
    while (*words) {
        const char *name = *words;
        words = strcmp(name, "fork") == 0 ? run_fork(words + 1) : run_command(words);
        acknowledge(name);
    }
}

static void run_input(void)
{
    char *buffer = NULL;
    for (size_t capacity = 0; getline(&buffer, &capacity, stdin) >= 0;) {
        char *line = need(strdup(buffer));
        kept_lines = grow(kept_lines, kept_count, sizeof(char *));
        kept_lines[kept_count++] = line;
        char **words = need(calloc(strlen(line) + 1, sizeof(char *)));
        size_t count = 0;
        for (char *word; (word = strsep(&line, " \t\r\n"));)
            if (*word)
                words[count++] = word;
        run_words(words);
        free(words);
    }
    free(buffer);
}

int main(int argc, char **argv)
{
    int reads_input = argc == 1;
    if (argc > 1 && strcmp(argv[argc - 1], "-") == 0) {
        argv[argc - 1] = NULL;
        reads_input = 1;
    }
    run_words(argv + 1);
    if (reads_input)
        run_input();
    return 0;
}
