// The records of PyTorch's allocator, as rows. Zero a state to begin.
#pragma once
#include "read/session/events.h"

// The notes of a failure so far. They count only once all have come.
struct failure_notes {
    ARRAY(struct failure_part) parts;
};

// `event` has its start, process, thread and module.
MUST_CHECK struct error *add_allocator_change(struct gatherer *gatherer,
                                              const struct reading *reading,
                                              const struct record *record, struct event *event);
// Passes over records of other types.
MUST_CHECK struct error *take_failure_note(struct failure_notes *notes, struct reading *reading,
                                           const struct record_cursor *cursor,
                                           const struct record *record);
