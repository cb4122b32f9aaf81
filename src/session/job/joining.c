#include "session/job/joining.h"

#include "session/capture.h"
#include "session/job/enlist.h"
#include "session/samplers.h"

#include <stdlib.h>

struct error *join_session(const struct session_request *request, struct session *session,
                           struct job *job, struct str command_words, struct job_entry **entry)
{
    if (session->state->nsys.is_in_use)
        return error_new("session %s drives nsys, so its jobs need --engine nsys", session->name);
    request_warn_of_ignored(request);
    TRY(request_apply_settings(request, session));
    TRY(enlist_entry(session, command_words, entry));
    TRY(request->edit_plan(request, &session->state->defaults));
    start_samplers(session);
    return enlist_environment(session, job);
}

struct error *schedule_first_capture(const struct session_request *request, struct session *session)
{
    struct capture_plan plan;
    TRY(request_make_plan(request, session, &plan));
    capture_schedule(session, &plan);
    // A later `start` does not inherit these.
    session->state->defaults.trigger = TRIGGER_NONE;
    session->state->defaults.duration_ns = 0;
    return NULL;
}

void give_up_recording(struct error *err, const struct session_request *request,
                       struct session *session, struct job *job)
{
    request->listener->say("nothing is recorded, and the job runs without warpline: %s",
                           err->message);
    error_destroy(err);
    request->listener->note_incomplete();
    if (session->control && !session->state->first_pid)
        session_remove(session);
    session_close(session);
    while (job->variables.count)
        free(job->variables.items[--job->variables.count]);
    error_destroy(request->edit_job(request, job));
}
