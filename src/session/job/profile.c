#include "session/job/running.h"

#include "base/memory.h"
#include "session/identity.h"
#include "session/job/descriptors.h"
#include "session/job/enlist.h"
#include "session/job/joining.h"
#include "session/job/keeper.h"
#include "session/job/supervisor.h"
#include "session/nsys/engine.h"
#include "session/opening.h"
#include "session/output_name.h"
#include "session/scheduler.h"

#include <stdio.h>
#include <sys/wait.h>

struct profile {
    const struct session_request *request;
    struct job *job;
    struct session session;
    struct standby_keeper keeper;
    struct supervisor supervisor;
};

static void profile_deinit(struct profile *profile)
{
    keeper_dismiss(&profile->keeper);
    session_close(&profile->session);
}

// The job has begun if, and only if, this succeeds.
static struct error *begin(struct profile *profile)
{
    const struct session_request *request = profile->request;
    struct session *session = &profile->session;
    TRY(open_session_for_job(request, "profile", session));
    LOCK_SESSION(session);
    session->state->supervisor = identity_of(getpid());
    session->state->leaves_no_receipt = request->leaves_no_receipt;
    session_attend(session);
    CLEANUP(text_deinit) struct text words = {0};
    join_words(profile->job->words, &words);
    struct job_entry *entry;
    TRY(join_session(request, session, profile->job, text_str(&words), &entry));
    TRY(plan_default_output(&session->state->defaults, NULL));
    TRY(keeper_stand_by(session, entry, &profile->keeper));
    if (request->starts_later)
        session->listener->say("recording waits for `warpline start --session %s`", session->name);
    else if (!request->is_cycled)
        TRY(schedule_first_capture(request, session));
    return supervisor_start(&profile->supervisor, profile->job, session, entry);
}

static void accompany(struct profile *profile)
{
    release_jobs_descriptors(profile->request->wants_stats);
    struct scheduler scheduler = {.session = &profile->session};
    scheduler_start_thread(&scheduler);
    profile->supervisor.busy = &scheduler.busy;
    supervisor_wait(&profile->supervisor);
    profile->supervisor.busy = NULL;
    if (profile->request->waits_for_all)
        supervisor_wait_for_members(&profile->supervisor, &profile->session);
    scheduler_end_thread(&scheduler);
}

static void name_survivors(const struct session *session)
{
    CLEANUP(free_pointer) member_list members = {0};
    find_members(session, &members);
    CLEANUP(text_deinit) struct text names = {0};
    describe_members(&members, &names);
    if (members.count)
        session->listener->say("the job has ended, but these of its processes run on, unrecorded: "
                               "%s (--wait=all waits for them)",
                               text_chars(&names));
}

static struct error *conclude(struct profile *profile)
{
    struct session *session = &profile->session;
    LOCK_SESSION(session);
    if (!profile->supervisor.exec_failure) {
        int status = profile->supervisor.status;
        snprintf(session->state->exit_status, sizeof session->state->exit_status, "%d",
                 WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
        bool was_idle = !session->state->plan.output[0];
        TRY(conclude_captures(session));
        if (was_idle)
            session->listener->say("no trace was written: the job ended before %s",
                                   profile->request->is_cycled ? "the first period of --every did"
                                                               : "any `warpline start`");
        if (!session->state->last_output[0])
            session->listener->note_incomplete();
        name_survivors(session);
    }
    session_remove(session);
    // Exports come next, and if warpline is killed then, nothing is left to keep.
    keeper_dismiss(&profile->keeper);
    return NULL;
}

// Only a strict request needs warpline to stay.
static struct job_result run_unrecorded(struct profile *profile)
{
    bool stays = profile->request->is_strict;
    struct error *err =
        stays ? supervisor_start(&profile->supervisor, profile->job, NULL, NULL) : NULL;
    stays &= !err;
    error_destroy(err);
    if (!stays)
        return (struct job_result){.exec_failure = job_exec(profile->job)};
    supervisor_wait(&profile->supervisor);
    return supervisor_end(&profile->supervisor);
}

struct job_result profile_job(const struct session_request *request, struct job *job)
{
    CLEANUP(profile_deinit) struct profile profile = {.request = request, .job = job};
    struct job_result result;
    if (request->wants_nsys &&
        run_job_under_nsys("profile", request, job, &profile.session, &result))
        return result;
    reserve_stack();
    struct error *err = begin(&profile);
    if (err) {
        keeper_dismiss(&profile.keeper);
        give_up_recording(err, request, &profile.session, job);
        return run_unrecorded(&profile);
    }
    accompany(&profile);
    // `shutdown` may have ended the session.
    session_report(&profile.session, error_ignore(conclude(&profile), ERROR_NOT_FOUND));
    return supervisor_end(&profile.supervisor);
}
