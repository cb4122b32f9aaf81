#include "session/job/enlist.h"

#include "base/command_line.h"
#include "sample/proc.h"
#include "session/identity.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define AGENT_LIBRARY "libwarpline-agent.so"
#define PRELOAD_LIBRARY "libwarpline-preload.so"

static bool names_another_tool(const struct job *job, const char *variable)
{
    struct str value = str_from(job_variable(job, variable));
    return value.length && !str_contains(value, "/libwarpline-");
}

static struct error *inject(const struct session *session, struct job *job, const char *variable,
                            struct str agent)
{
    if (names_another_tool(job, variable))
        session->listener->say("%s named another tool, %s, which will not see this job", variable,
                               job_variable(job, variable));
    return job_set_variable(job, str_from(variable), agent);
}

static struct error *set_default(struct job *job, const char *name, const char *value)
{
    return job_variable(job, name) ? NULL : job_set_variable(job, str_from(name), str_from(value));
}

static struct error *add_to_list(struct job *job, const char *name, const char *item, bool is_first)
{
    const char *old = job_variable(job, name);
    CLEANUP(text_deinit) struct text list = {0};
    if (old && *old)
        text_format(&list, "%s:%s", is_first ? item : old, is_first ? old : item);
    else
        text_append(&list, str_from(item));
    TRY(text_check(&list));
    return old && strstr(old, item) ? NULL : job_set_variable(job, str_from(name), text_str(&list));
}

// The counter's rate so far is good enough for a threshold.
static void set_threshold_in_cycles(struct session *session)
{
    struct agent_settings *settings = &session->control->settings;
    struct clock_pair created = session->state->created;
    struct clock_pair now = clock_read_pair();
    double rate = (double)(now.ticks - created.ticks) / (double)((now.ns - created.ns) | 1);
    double cycles = rate * (double)settings->os_threshold_ns;
    settings->os_threshold_cycles = cycles < 1e18 ? (int64_t)cycles : INT64_MAX;
}

// Replaces `agent` with the preload library, which holds the agent too.
static struct error *preload(struct session *session, struct job *job, struct text *agent)
{
    CLEANUP(text_deinit) struct text library = {0};
    struct error *err = find_own_library(PRELOAD_LIBRARY, &library);
    if (!err && strpbrk(library.bytes, " :"))
        err = error_new("LD_PRELOAD cannot hold the space or colon in %s", library.bytes);
    if (err) {
        session_warn(session, "OS and cuDNN calls were not recorded: %s", err->message);
        error_destroy(err);
        return NULL;
    }
    text_clear(agent);
    text_append(agent, text_str(&library));
    set_threshold_in_cycles(session);
    // A program built with ASan would otherwise refuse to run behind any preloaded library.
    TRY(add_to_list(job, "ASAN_OPTIONS", "verify_asan_link_order=0", true));
    return add_to_list(job, "LD_PRELOAD", library.bytes, false);
}

// Libraries and interpreters tell more when asked.
static struct error *ask_libraries(struct session *session, struct job *job)
{
    const struct agent_settings *settings = &session->control->settings;
    if (settings->sources & SOURCE_CUBLAS) {
        TRY(set_default(job, "CUBLAS_NVTX_LEVEL", "2"));
        TRY(set_default(job, "CUBLASLT_NVTX_LEVEL", "1"));
    }
    if (settings->marks_pytorch && !session->state->first_pid)
        atomic_store(&session->control->awaits_pytorch, true);
    // Yama keeps out all but a process's ancestors, unless the process names one other.
    int sampler = session->state->samplers[CPU_SAMPLER].pid;
    bool must_admit_sampler =
        reads_python(&session->state->sampling) && sampler && yama_scope() == 1;
    char pid[16];
    snprintf(pid, sizeof pid, "%d", sampler);
    if (must_admit_sampler)
        TRY(job_set_variable(job, STR("WARPLINE_SAMPLER_PID"), str_from(pid)));
    if (!settings->marks_pytorch && !must_admit_sampler)
        return NULL;
    CLEANUP(text_deinit) struct text folder = {0};
    struct error *err = find_own_library("python", &folder);
    if (!err && strchr(folder.bytes, ':'))
        err = error_new("PYTHONPATH cannot hold the colon in %s", folder.bytes);
    if (err)
        session_warn(session, "%s: %s",
                     settings->marks_pytorch ? "PyTorch was not annotated"
                                             : "Python may not be sampled",
                     err->message);
    error_destroy(err);
    return err ? NULL : add_to_list(job, "PYTHONPATH", folder.bytes, true);
}

struct error *enlist_environment(struct session *session, struct job *job)
{
    CLEANUP(text_deinit) struct text agent = {0};
    TRY(find_own_library(AGENT_LIBRARY, &agent));
    const struct agent_settings *settings = &session->control->settings;
    if (settings->sources & (SOURCE_OSRT | SOURCE_CUDNN))
        TRY(preload(session, job, &agent));
    TRY(ask_libraries(session, job));
    // A later `start` may ask for cudaProfilerApi, but that is no reason to turn out another tool.
    if (settings->sources & SOURCE_CUDA ||
        session->state->defaults.trigger == TRIGGER_PROFILER_API ||
        !names_another_tool(job, "CUDA_INJECTION64_PATH"))
        TRY(inject(session, job, "CUDA_INJECTION64_PATH", text_str(&agent)));
    if (settings->sources & (SOURCE_NVTX | SOURCE_CUBLAS | SOURCE_NCCL) ||
        settings->trigger_range[0] || wants_backtraces(settings))
        TRY(inject(session, job, "NVTX_INJECTION64_PATH", text_str(&agent)));
    TRY(job_set_variable(job, STR(SESSION_NAME_VARIABLE), str_from(session->name)));
    return job_set_variable(job, STR(SESSION_PATH_VARIABLE), text_str(&session->path));
}

struct error *enlist_entry(struct session *session, struct str command_words,
                           struct job_entry **entry)
{
    struct session_state *state = session->state;
    if (state->phase != PHASE_OPEN)
        return error_new("session %s has ended", session->name);
    if (!state->first_pid) {
        CLEANUP(text_deinit) struct text command = {0};
        text_append_command(
            &command, command_words,
            (struct command_style){.shows_all = session->control->settings.keeps_full_command});
        snprintf(state->command, sizeof state->command, "%s", text_chars(&command));
    }
    for (*entry = state->jobs; *entry < state->jobs + SESSION_JOB_COUNT; ++*entry)
        if (!session_has_live(session, (*entry)->job) &&
            !session_has_live(session, (*entry)->keeper))
            return NULL;
    return error_new("session %s already has %d jobs", session->name, SESSION_JOB_COUNT);
}

void enlist_process(struct session *session, struct job_entry *entry, int pid)
{
    struct session_state *state = session->state;
    entry->job = identity_of(pid);
    if (!state->first_pid) {
        state->first_pid = pid;
        state->first_start_time = entry->job.start_time;
    }
    // Last, since it tells a sampler to look for the job.
    state->launch_count++;
    futex_raise(&session->control->request);
}

void join_words(char *const *words, struct text *text)
{
    for (; *words; words++)
        text_append(text, (struct str){*words, strlen(*words) + 1});
}
