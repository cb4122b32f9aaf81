// Turning a session's finished captures into .wpl files. A worker does the work, so that no
// limit that it meets ends the caller. All of these need the session's lock.
#pragma once
#include "session/worker.h"

extern const struct worker_task pack_task;
extern const struct worker_task describe_task;

// Packs each capture that is over, where the plan says, and frees its room. After a failure the
// capture is still in the session.
MUST_CHECK struct error *pack_finished_captures(struct session *session);
// Packs what the present capture has so far, and leaves it on.
MUST_CHECK struct error *pack_snapshot(struct session *session, const struct capture_plan *plan);
void discard_finished_captures(struct session *session);
// Tells of the last output, which another process has packed.
MUST_CHECK struct error *claim_last_output(struct session *session);
// Moves the last output to where the plan now says.
MUST_CHECK struct error *move_last_output(struct session *session);
