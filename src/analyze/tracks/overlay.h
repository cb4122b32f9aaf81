// What the model adds to the timeline: the origins of GPU work, steps and phases as the GPU ran
// them, the critical path, what waited for what, and Python's samples. It outlives the trace that
// it is made from, so `view` can draw the events first and add this later.
#pragma once
#include "analyze/tracks/tracks.h"

struct track_key {
    int64_t process;
    int64_t type; // enum track_type
    int64_t place;
    int64_t detail;
};

// A moment of the event that begins at `start` on that track.
struct anchor {
    struct track_key track;
    int64_t start;
    int64_t time;
};

// A zeroed one is empty.
struct overlay {
    struct names *names;
    ARRAY(struct process) processes;
    struct key_set notes;      // Each is NOTE_FIELD_COUNT names.
    struct key_set track_keys; // Each is a struct track_key.
    // For each key. A slice's shape is its note. Those of a stream describe the events that it has.
    ARRAY(slice_list) slices;
    ARRAY(struct anchor) waits; // In pairs: what was waited for, and what waited.
    int64_t waits_left_out;
    bool lacks_paths; // The critical path and the waits end before the trace does.
};

void overlay_select(struct selection *selection);
struct analysed;
struct analysed_trace;
// `all` is shared, and has the kinds that overlay_select() adds.
MUST_CHECK struct error *overlay_init(struct overlay *overlay, struct analysed_trace *all);
void overlay_deinit(struct overlay *overlay);
// Empties the overlay into finished tracks of the same input. Rows and labels keep their numbers.
MUST_CHECK struct error *tracks_add_overlay(struct tracks *tracks, struct overlay *overlay);

// For the files that build one.
MUST_CHECK struct error *overlay_add_note(struct overlay *overlay,
                                          const struct str texts[NOTE_FIELD_COUNT], uint32_t *out);
// The address holds until the next call.
MUST_CHECK struct error *overlay_find_track(struct overlay *overlay, struct track_key key,
                                            slice_list **out);
MUST_CHECK struct error *overlay_add_slice(struct overlay *overlay, struct track_key key,
                                           struct slice slice);
// Innermost first, a frame a line, without the wrappers of PyTorch's modules.
void append_short_stack(struct text *out, const struct trace *trace, int64_t stack);
struct model;
struct item;
struct track_key stream_of(const struct model *model, const struct item *work);
// `steps` counts those of the process's captures so far.
MUST_CHECK struct error *overlay_add_work(struct overlay *overlay, struct analysed *capture,
                                          size_t *steps);
MUST_CHECK struct error *overlay_add_python(struct overlay *overlay, const struct model *model);
MUST_CHECK struct error *overlay_add_paths(struct overlay *overlay, struct analysed_trace *all);
