#include "session/job/enlist.h"

#include "base/command_line.h"
#include "session/identity.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>

#define AGENT_LIBRARY "libwarpline-agent.so"

struct error *find_own_binary(char **path)
{
    *path = realpath("/proc/self/exe", NULL);
    if (!*path) // NOLINTNEXTLINE(performance-no-int-to-ptr)
        *path = realpath((const char *)getauxval(AT_EXECFN), NULL);
    return *path ? NULL : error_system(errno, "cannot tell where warpline is installed");
}

struct error *find_own_library(const char *name, struct text *path)
{
    static const char *const places[] = {"../lib/warpline", "../lib", "."};
    CLEANUP(free_pointer) char *binary = NULL;
    TRY(find_own_binary(&binary));
    *strrchr(binary, '/') = '\0';
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        text_clear(path);
        text_format(path, "%s/%s/%s", binary, places[i], name);
        CLEANUP(free_pointer) char *found = realpath(text_chars(path), NULL);
        if (!found)
            continue;
        text_clear(path);
        text_append(path, str_from(found));
        return text_check(path);
    }
    return error_new("%s is missing from %s/../lib", name, binary);
}

static bool names_another_tool(const struct job *job, const char *variable)
{
    struct str value = str_from(job_variable(job, variable));
    return value.length && !str_ends_with(value, AGENT_LIBRARY);
}

static struct error *inject(const struct session *session, struct job *job, const char *variable,
                            struct str agent)
{
    if (names_another_tool(job, variable))
        session->listener->say("%s named another tool, %s, which will not see this job", variable,
                               job_variable(job, variable));
    return job_set_variable(job, str_from(variable), agent);
}

struct error *enlist_environment(struct session *session, struct job *job)
{
    CLEANUP(text_deinit) struct text agent = {0};
    TRY(find_own_library(AGENT_LIBRARY, &agent));
    const struct agent_settings *settings = &session->control->settings;
    // A later `start` may ask for cudaProfilerApi, but that is no reason to turn out another tool.
    if (settings->sources & SOURCE_CUDA ||
        session->ledger->defaults.trigger == TRIGGER_PROFILER_API ||
        !names_another_tool(job, "CUDA_INJECTION64_PATH"))
        TRY(inject(session, job, "CUDA_INJECTION64_PATH", text_str(&agent)));
    if (settings->sources & SOURCE_NVTX || settings->trigger_range[0])
        TRY(inject(session, job, "NVTX_INJECTION64_PATH", text_str(&agent)));
    TRY(job_set_variable(job, STR(SESSION_NAME_VARIABLE), str_from(session->name)));
    return job_set_variable(job, STR(SESSION_PATH_VARIABLE), text_str(&session->path));
}

struct error *enlist_entry(struct session *session, struct str command_words,
                           struct job_entry **entry)
{
    struct ledger *ledger = session->ledger;
    if (ledger->phase != PHASE_OPEN)
        return error_new("session %s has ended", session->name);
    if (!ledger->first_pid) {
        CLEANUP(text_deinit) struct text command = {0};
        text_append_command(&command, command_words);
        snprintf(ledger->command, sizeof ledger->command, "%s", text_chars(&command));
    }
    for (*entry = ledger->jobs; *entry < ledger->jobs + LEDGER_JOB_COUNT; ++*entry)
        if (!session_has_live(session, (*entry)->job) &&
            !session_has_live(session, (*entry)->keeper))
            return NULL;
    return error_new("session %s already has %d jobs", session->name, LEDGER_JOB_COUNT);
}

void enlist_process(struct session *session, struct job_entry *entry, int pid)
{
    struct ledger *ledger = session->ledger;
    entry->job = identity_of(pid);
    ledger->launch_count++;
    if (!ledger->first_pid) {
        ledger->first_pid = pid;
        ledger->first_start_time = entry->job.start_time;
    }
}

void join_words(char *const *words, struct text *text)
{
    for (; *words; words++)
        text_append(text, (struct str){*words, strlen(*words) + 1});
}
