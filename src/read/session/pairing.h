// Pairs the beginnings and ends of one stream. What it cannot pair goes to the reading, to be
// paired across streams or shown as open. Set the first two members, and zero the rest.
#pragma once
#include "read/session/events.h"

typedef ARRAY(struct beginning) beginning_list;

struct pairing {
    struct reading *reading;
    struct gatherer *gatherer;

    beginning_list default_stack;
    ARRAY(beginning_list) domain_stacks;
    struct map stack_by_domain;
    beginning_list calls;
    beginning_list started;
    struct map started_by_id;
    ARRAY(struct stray_end) stray_ends;
    uint64_t ends_without_start;
    uint64_t launches;
};

void pairing_deinit(struct pairing *pairing);
MUST_CHECK struct error *pairing_begin(struct pairing *pairing, const struct beginning *beginning);
MUST_CHECK struct error *pairing_pop(struct pairing *pairing, name_id domain, int64_t time);
MUST_CHECK struct error *pairing_end(struct pairing *pairing, struct stray_end end);
MUST_CHECK struct error *pairing_return(struct pairing *pairing, uint32_t correlation, int64_t time,
                                        int64_t result);
// The thread has ended, or records are missing: nothing on its stacks can be paired any more.
MUST_CHECK struct error *pairing_break(struct pairing *pairing);
// The flight recorder has deleted what followed. Returns how many beginnings it drops.
uint64_t pairing_forget(struct pairing *pairing);
MUST_CHECK struct error *pairing_finish(struct pairing *pairing);

// After all streams: pairs ranges that ended on another thread, and adds the rest as open.
MUST_CHECK struct error *pair_across_streams(struct reading *reading);
