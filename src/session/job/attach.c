#include "session/job/running.h"

#include "nvidia/nvml_abi.h"
#include "sample/proc.h"
#include "sample/python/process.h"
#include "session/identity.h"
#include "session/job/enlist.h"
#include "session/job/supervisor.h"
#include "session/opening.h"
#include "session/transitions.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>

static struct error *examine(const struct session_request *request, int pid)
{
    if (identity_liveness(identity_of(pid)) != PROCESS_ALIVE)
        return error_of(ERROR_NOT_FOUND, "there is no process %d", pid);
    CLEANUP(python_process_close) struct python_process python = {0};
    struct error *err = python_process_open(&python, pid);
    if (error_is(err, ERROR_DENIED))
        return error_wrap(err, "cannot read process %d", pid);
    if (err)
        request->listener->say("process %d itself gets no Python samples: %s", pid, err->message);
    error_destroy(err);
    return NULL;
}

static struct error *enlist(const struct session_request *request, struct session *session, int pid)
{
    LOCK_SESSION(session);
    struct session_state *state = session->state;
    CLEANUP(text_deinit) struct text words = {0};
    read_proc_file(pid, "cmdline", &words);
    struct job_entry *entry;
    TRY(request_apply_settings(request, session));
    TRY(enlist_entry(session, text_str(&words), &entry));
    state->supervisor = identity_of(getpid());
    session_attend(session);
    session->control->settings.sources = 0;
    snprintf(state->domains, sizeof state->domains, "none");
    // All that can be had, unless the flags say otherwise.
    state->sampling = (struct sampler_settings){
        .is_wanted =
            {[CPU_SAMPLER] = true, [GPU_SAMPLER] = dlopen(NVML_LIBRARY, RTLD_LAZY) != NULL},
        .samples_python = true,
        .is_attached = true,
        .gpus = "all"};
    enlist_process(session, entry, pid);
    return request->edit_plan(request, &state->defaults);
}

static void await_end(const struct session *session, const sigset_t *enders)
{
    const int64_t slice = 20 * MILLISECONDS;
    int64_t stop_at = session->state->plan.stop_at_ns;
    struct process_identity target = session->state->jobs[0].job;
    while (session->state->phase == PHASE_OPEN && identity_liveness(target) == PROCESS_ALIVE) {
        int64_t left = stop_at ? stop_at - monotonic_ns() : slice;
        struct timespec pause = {.tv_nsec = left < slice ? left : slice};
        if (left <= 0 || sigtimedwait(enders, NULL, &pause) > 0)
            return;
    }
}

static struct error *record(const struct session_request *request, struct session *session, int pid)
{
    sigset_t enders = ending_signals();
    sigprocmask(SIG_BLOCK, &enders, NULL);
    TRY(enlist(request, session, pid));
    TRY(session_start(request, session));
    request->listener->say("sampling process %d and its descendants%s. CUDA and NVTX cannot be "
                           "attached to: for those, start the job with `warpline launch`",
                           pid, session->state->plan.stop_at_ns ? "" : ", until Ctrl-C");
    await_end(session, &enders);
    return session_stop(request, session);
}

static struct error *remove_session(struct session *session)
{
    LOCK_SESSION(session);
    if (!session->state->packing_failed) // Otherwise it stays for `recover`.
        session_remove(session);
    return NULL;
}

struct error *attach_to_process(const struct session_request *request, int pid)
{
    TRY(examine(request, pid));
    char name[48];
    snprintf(name, sizeof name, "attach-%d-%d", pid, getpid());
    struct session_request own = *request;
    own.new_name = name;
    CLEANUP(session_close) struct session session = {0};
    TRY(open_session_for_job(&own, "attach", &session));
    struct error *err = record(&own, &session, pid);
    error_destroy(remove_session(&session));
    return err;
}
