#include "session/samplers.h"

#include "base/file.h"
#include "sample/sampler.h"
#include "session/job/descriptors.h"
#include "session/job/detach.h"
#include "session/members.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

enum {
    READY_WAIT_MS = 2000
};

struct sampler_start {
    const struct session *session;
    enum sampler_id id;
    int ready;
};

static void list_processes(void *session, pid_list *pids)
{
    CLEANUP(free_pointer) member_list members = {0};
    find_members(session, &members);
    for (size_t i = 0; i < members.count; i++)
        error_destroy(ARRAY_PUSH(pids, members.items[i].pid));
}

static bool is_over(void *context)
{
    const struct session *session = context;
    const struct session_state *state = session->state;
    struct stat status;
    return state->phase != PHASE_OPEN || fstat(session->control_descriptor, &status) != 0 ||
           status.st_nlink == 0 ||
           (state->sampling.is_attached && !session_has_live(session, state->supervisor)) ||
           (state->first_pid && !state->plan.outlives_job && session_is_over(session));
}

static void sample(void *context)
{
    const struct sampler_start *start = context;
    struct session own;
    replace_with_null(STDERR_FILENO);
    move_out(start->session, start->ready, &own);
    struct sampler_host host = {.control = own.control,
                                .state = own.state,
                                .folder = own.folder,
                                .context = &own,
                                .list_processes = list_processes,
                                .is_over = is_over};
    sampler_run(start->id, &host, start->ready);
    _exit(0);
}

void start_samplers(struct session *session)
{
    struct session_state *state = session->state;
    for (enum sampler_id id = 0; id < SAMPLER_COUNT; id++) {
        int ends[2];
        if (!needs_sampler(&state->sampling, id) ||
            session_has_live(session, state->samplers[id]) || pipe2(ends, O_CLOEXEC) != 0)
            continue;
        struct error *err = start_detached(sample, &(struct sampler_start){session, id, ends[1]},
                                           &state->samplers[id]);
        if (err && !is_sampler_optional(&state->sampling, id))
            session_warn(session, "nothing was sampled: %s", err->message);
        error_destroy(err);
        close(ends[1]);
        poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, READY_WAIT_MS);
        close(ends[0]);
    }
}
