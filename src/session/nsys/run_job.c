#include "session/nsys/engine.h"

#include "session/capture.h"
#include "session/identity.h"
#include "session/job/descriptors.h"
#include "session/job/enlist.h"
#include "session/nsys/reports.h"
#include "session/nsys/watchdog.h"
#include "session/opening.h"
#include "session/output_name.h"

struct attempt {
    const char *command;
    bool is_profile;
    const struct session_request *request;
    struct session *session;
    struct job *job;
    struct nsys_job run;
};

static struct error *begin(struct attempt *attempt)
{
    const struct session_request *request = attempt->request;
    struct session *session = attempt->session;
    struct session_state *state = session->state;
    bool is_new = !state->nsys.is_in_use;
    if (is_new && state->first_pid)
        return error_new("session %s is already a native one", session->name);
    TRY(use_nsys(session));
    CLEANUP(text_deinit) struct text command = {0};
    join_words(attempt->job->words, &command);
    struct job_entry *entry;
    TRY(request_apply_settings(request, session));
    TRY(enlist_entry(session, text_str(&command), &entry));
    TRY(request->edit_plan(request, &state->defaults));
    if (attempt->is_profile)
        TRY(plan_default_output(&state->defaults, NULL));
    if (attempt->is_profile && !request->starts_later) {
        TRY(request_make_plan(request, session, &state->plan));
        TRY(nsys_choose_output(session));
    }
    CLEANUP(nsys_words_deinit) struct nsys_words words = {0};
    TRY(request->make_nsys_words(request, attempt->command, session, is_new, &words));
    TRY(nsys_job_start(&attempt->run, session, &words.list, attempt->job,
                       request->nsys_patience_ns));
    state->supervisor = identity_of(getpid());
    session_attend(session);
    enlist_process(session, entry, attempt->run.supervisor.pid);
    return NULL;
}

// The lock makes a `start` wait until the engine is settled.
static struct error *begin_or_turn_native(struct attempt *attempt)
{
    struct session *session = attempt->session;
    TRY(open_session_for_job(attempt->request, attempt->is_profile ? "profile" : "session",
                             session));
    LOCK_SESSION(session);
    struct session_state *state = session->state;
    bool was_started = state->nsys.is_recording;
    struct error *err = begin(attempt);
    if (!err || state->first_pid)
        return err;
    struct capture_plan plan = state->plan;
    plan.start_at_ns = 0;
    state->nsys = (struct nsys_state){0};
    state->plan = (struct capture_plan){0};
    if (was_started)
        capture_schedule(session, &plan);
    return err;
}

static struct error *leave_plan(const struct session_request *request, struct capture_plan *plan)
{
    (void)request, (void)plan;
    return NULL;
}

// The launch's own flags mean nothing to `nsys stop`.
static struct error *make_bare_words(const struct session_request *request, const char *command,
                                     const struct session *session, bool is_new_session,
                                     struct nsys_words *words)
{
    (void)request, (void)is_new_session;
    TRY(ARRAY_PUSH(&words->list, command));
    return nsys_words_add_name(words, "session", session->name);
}

static struct error *stop_with_job(const struct session_request *request, struct session *session)
{
    struct session_request bare = {.listener = request->listener,
                                   .nsys_patience_ns = request->nsys_patience_ns,
                                   .edit_plan = leave_plan,
                                   .make_nsys_words = make_bare_words};
    return nsys_stop(&bare, session);
}

static struct error *collect_reports(struct attempt *attempt)
{
    const struct session_request *request = attempt->request;
    struct session *session = attempt->session;
    struct nsys_call *call = &attempt->run.call;
    TRY(nsys_call_wait(call, "writing its report", request->nsys_patience_ns));
    await_nsys_quiet(session, request->nsys_patience_ns);
    size_t count = 0;
    TRY(finish_nsys_reports(session, false, &count));
    if (!count && !attempt->is_profile)
        return stop_with_job(request, session);
    if (!count)
        return nsys_call_error(call, "nsys wrote no report");
    return nsys_call_has_known_symptom(call)
               ? nsys_call_error(call, "the report may lack something")
               : NULL;
}

static struct error *conclude(struct attempt *attempt)
{
    struct session *session = attempt->session;
    LOCK_SESSION(session);
    struct session_state *state = session->state;
    bool collects = state->nsys.is_recording && !attempt->run.supervisor.exec_failure;
    struct error *err = collects ? collect_reports(attempt) : NULL;
    nsys_job_clear_up(&attempt->run, session);
    state->nsys.is_recording = false;
    state->output_unclaimed = !attempt->is_profile && session->finished_count;
    if (state->output_unclaimed)
        session_keep_as_receipt(session);
    else
        session_remove(session);
    return err;
}

bool run_job_under_nsys(const char *command, const struct session_request *request, struct job *job,
                        struct session *session, struct job_result *result)
{
    struct attempt attempt = {.command = command,
                              .is_profile = strcmp(command, "profile") == 0,
                              .request = request,
                              .session = session,
                              .job = job};
    struct supervisor *supervisor = &attempt.run.supervisor;
    struct error *err = begin_or_turn_native(&attempt);
    if (err && attempt.run.fatal_signal) {
        session_report(session, err);
        session_remove(session);
        supervisor_note_status(supervisor, attempt.run.fatal_signal);
        *result = supervisor_end(supervisor);
        return true;
    }
    if (err) {
        request->listener->say("%s. The job runs under the native engine", err->message);
        request->listener->note_incomplete();
        error_destroy(err);
        return false;
    }
    release_jobs_descriptors(request->wants_stats);
    nsys_job_wait(&attempt.run);
    err = conclude(&attempt);
    if (err && session->state->phase == PHASE_REMOVED && attempt.run.call.session) {
        error_destroy(err); // `shutdown` has ended the session.
        nsys_job_clear_up(&attempt.run, session);
    } else {
        session_report(session, err);
    }
    *result = supervisor_end(supervisor);
    return true;
}
