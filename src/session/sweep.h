// Frees the flight recorder of the Python stacks that no kept event has any more.
//
// Stacks are notes, which writers remember and may use again at any time. So a sweep has two turns.
// The first raises the session's stack epoch, after which writers note each stack anew. The second
// finds the older stacks that are still in use, and rewrites the notes without the rest.
// It needs the session's lock.
#pragma once
#include "base/deadline.h"
#include "base/map.h"
#include "read/session/folder.h"
#include "session/session.h"

// A zeroed one is ready.
struct sweep {
    bool is_begun;
    uint32_t last_old_id;
    uint32_t request; // Samplers that have followed it have written all that they held.
    struct deadline next_turn;
    int64_t kept_bytes; // Of notes, after the last sweep.
};

// Takes the next turn, if one is due. `ended` maps each process's token to whether it has ended.
MUST_CHECK struct error *sweep_notes(struct session *session, const struct session_folder *folder,
                                     const struct map *ended, bool needs_room, struct sweep *sweep);
