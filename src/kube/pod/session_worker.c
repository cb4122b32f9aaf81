#include "kube/pod/session_worker.h"

#include "base/command_line.h"
#include "base/deadline.h"
#include "base/file.h"
#include "kube/pod/quota.h"
#include "session/capture.h"
#include "session/early_pack.h"
#include "session/scheduler.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

#define WATCH_NS (20 * MILLISECONDS)

bool await_termination(int64_t ns)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    struct timespec wait = timespec_from_ns(ns);
    return sigtimedwait(&signals, NULL, &wait) > 0;
}

struct error *settle_session(const struct volume *volume, struct session *session)
{
    session->fallback_folder = text_chars(&volume->traces);
    session->check_snapshot_room = check_snapshot_room;
    session->room_context = volume;
    LOCK_SESSION(session);
    struct session_state *state = session->state;
    if (state->launch_count)
        return NULL;
    CLEANUP(text_deinit) struct text path = {0};
    CLEANUP(text_deinit) struct text origin = {0};
    text_format(&path, "%s/" POD_ORIGIN, session->path.bytes);
    TRY(error_wrap(file_read(text_chars(&path), 1 << 20, &origin), "%s", text_chars(&path)));
    const char *given = text_chars(&origin);
    size_t given_size = strlen(given) + 1;
    CLEANUP(text_deinit) struct text command = {0};
    if (given_size < origin.length)
        text_append_command(
            &command, (struct str){given + given_size, origin.length - given_size},
            (struct command_style){.shows_all = session->control->settings.keeps_full_command});
    snprintf(state->command, sizeof state->command, "%s", text_chars(&command));
    TRY(place_output(volume, session->listener, given, state->defaults.output));
    spare_own_volume(volume, session->listener, &state->defaults);
    memcpy(state->plan.output, state->defaults.output, sizeof state->plan.output);
    memcpy(state->plan.exports, state->defaults.exports, sizeof state->plan.exports);
    state->launch_count = 1;
    return NULL;
}

// A smaller capture is quick to pack at its end.
enum {
    WORTH_PACKING_EARLY = 8 << 20
};

struct early_packer {
    int pid;             // 0 for none.
    uint32_t generation; // Each capture gets one attempt.
    struct deadline next_attempt;
};

static void tend_early_packer(const struct session *session, struct early_packer *packer)
{
    int status = 0;
    if (packer->pid && waitpid(packer->pid, &status, WNOHANG) == 0)
        return;
    // One that found no memory free is tried again, since another capture may have ended.
    if (packer->pid && WIFEXITED(status) && WEXITSTATUS(status) == EXIT_FAILURE) {
        packer->generation = 0;
        packer->next_attempt = deadline_after(SECONDS);
    }
    packer->pid = 0;
    uint32_t generation = control_state(session->control).generation;
    if (!is_recording(generation) || generation == packer->generation ||
        !deadline_passed(packer->next_attempt) || session->control->settings.keep_last_ns ||
        atomic_load(&session->control->size_used) < WORTH_PACKING_EARLY)
        return;
    *packer = (struct early_packer){.generation = generation};
    // After a failure, the capture is packed at its end like any other.
    error_destroy(start_early_pack(session, generation, &packer->pid));
}

static struct error *end(struct session *session)
{
    LOCK_SESSION(session);
    bool was_idle = !control_state(session->control).generation && !capture_is_planned(session);
    TRY(conclude_captures(session));
    if (was_idle)
        session->listener->say("no trace was written for process %d: no `warpline start` came",
                               session->state->first_pid);
    if (!is_held(session->folder, POD_ORIGIN))
        session_remove(session);
    return NULL;
}

struct error *run_session_worker(const struct volume *volume, struct session *session)
{
    TRY(settle_session(volume, session));
    struct scheduler scheduler = {.session = session};
    scheduler_start_thread(&scheduler);
    struct early_packer packer = {0};
    while (is_held(session->folder, POD_ORIGIN) && !await_termination(WATCH_NS))
        tend_early_packer(session, &packer);
    scheduler_end_thread(&scheduler);
    return end(session);
}
