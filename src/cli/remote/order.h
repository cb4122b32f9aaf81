// What `warpline remote` was asked to do, and the command line that the far side gets for it.
#pragma once
#include "base/arena.h"
#include "cli/flags.h"
#include "remote/transport.h"

enum order_kind {
    ORDER_PLAIN,
    ORDER_START, // Several hosts are given one moment.
    ORDER_VIEW,
    ORDER_FORWARD,
    ORDER_FETCH,
};

struct order {
    struct target target; // Its name is the whole comma list.
    enum order_kind kind;
    uint64_t run_flags;
    bool runs_job;
    struct text words;  // Each ends in NUL.
    const char *folder; // For the outputs: empty, or ending in a slash.
    bool overwrite;
    bool has_moment;  // `start` was given --at.
    int local_port;   // For `view`; 0 for any.
    ARRAY(int) ports; // For `forward`.
    struct arena arena;
};

extern const struct flag remote_flags[];

MUST_CHECK struct error *order_parse(struct order *order, const struct arguments *arguments);
void order_deinit(struct order *order);
