// Whom a hung job waits for. Each waiting rank is followed, through all groups, to the ranks that
// wait for nobody. The evidence is Flight Recorder dumps, or else what warpline recorded.
#pragma once
#include "analyze/facts/facts.h"
#include "trace/ranks.h"

enum blame_kind {
    BLAME_MISMATCH,      // They disagree with their peers on one collective.
    BLAME_NEVER_ENTERED, // Others wait in a collective that they have not come to.
    BLAME_STUCK,         // They have not finished what a peer has,
    BLAME_NOT_BEGUN,     // or not begun it on the GPU.
    BLAME_NO_RECORD,
    BLAME_DEADLOCK, // They wait for each other, in different collectives.
    BLAME_NOBODY,   // All that left a record are in the same collective.
    BLAME_KIND_COUNT
};

// A collective, a send or a receive. Each member is 0 where it is unknown.
struct operation {
    name_id name;
    name_id group;
    name_id description; // Of the group.
    name_id shapes;
    name_id type;
    int64_t number; // In its group, from 1.
    stack_id stack; // As find_own_lines() gives it.
};

// Some ranks, and the one operation that shows them to be at fault.
struct suspicion {
    enum blame_kind kind;
    rank_list ranks;   // Sorted, as are the next.
    rank_list waiting; // In it. Of a mismatch or a stuck rank, the peers that it is compared with.
    struct operation operation; // As the first of `waiting` has it,
    struct operation own;       // and as the first of `ranks` has, if it does.
    int64_t start;              // When the wait began, if `duration` is not 0.
    int64_t duration;
};

struct wait_link {
    int64_t rank;
    int64_t awaited; // One of the ranks that it waits for, which is nearest to a cause.
    name_id operation;
};

struct blame {
    ARRAY(struct suspicion) suspicions; // By kind.
    rank_list victims;                  // All that wait, and are not suspected.
    ARRAY(struct wait_link) waits;      // By rank, as far as they are known.
    size_t dumped_ranks;
};

// `out` is zeroed.
MUST_CHECK struct error *find_blame(const struct trace *trace, const job_facts *job,
                                    struct blame *out);
void blame_deinit(struct blame *blame);

// For the two kinds of evidence. A suspicion's lists are taken over, also on failure.
MUST_CHECK struct error *blame_add(struct blame *blame, struct suspicion suspicion);
MUST_CHECK struct error *blame_from_dumps(const struct trace *trace, struct blame *out);
MUST_CHECK struct error *blame_from_recordings(const struct trace *trace, const job_facts *job,
                                               struct blame *out);
