#include "sample/proc.h"

#include "base/file.h"

#include <stdio.h>
#include <stdlib.h>

struct rank_variables rank_variables_of(int pid)
{
    struct rank_variables variables = NO_RANK_VARIABLES;
    CLEANUP(text_deinit) struct text content = {0};
    const char *first = read_proc_file(pid, "environ", &content);
    for (const char *at = first; at < first + content.length; at += strlen(at) + 1)
        rank_variables_take(&variables, at);
    return variables;
}

int rank_of_process(int pid)
{
    return rank_from(rank_variables_of(pid));
}

int parent_of_process(int pid)
{
    CLEANUP(text_deinit) struct text content = {0};
    const char *rest = strrchr(read_proc_file(pid, "stat", &content), ')');
    return rest && strlen(rest) > strlen(") S ") ? (int)strtol(rest + strlen(") S "), NULL, 10) : 0;
}

bool is_called_python(int pid)
{
    CLEANUP(text_deinit) struct text content = {0};
    return strstr(read_proc_file(pid, "cmdline", &content), "python") != NULL;
}

int yama_scope(void)
{
    CLEANUP(text_deinit) struct text content = {0};
    error_destroy(file_read("/proc/sys/kernel/yama/ptrace_scope", 16, &content));
    return (int)strtol(text_chars(&content), NULL, 10);
}
