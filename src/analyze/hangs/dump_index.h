// What Flight Recorder dumps say of each rank and group, indexed for following waits. Its memory
// follows the number of collectives, and not that of their entries on all ranks.
#pragma once
#include "analyze/hangs/blame.h"
#include "trace/key_set.h"

// A row of collective_entry. Its `batch` is NULL if there is none.
struct entry {
    const struct batch *batch;
    size_t row;
};

struct dumped_rank {
    int64_t number;
    // The CPU runs ahead, so a rank is stuck in its oldest unfinished entry.
    struct entry oldest;
};

// How far one rank has got in one group, or with its sends or receives to one peer there.
struct progress {
    int64_t entered; // The highest numbers, or 0.
    int64_t finished;
    int64_t stated_finished; // By its status, which counts sends too.
};

struct dumped_group {
    name_id name;
    name_id description;
    name_id listed_members;
    rank_list members; // In the group's order.
    bool has_transfers;
    int64_t first_mismatch; // The number of that collective, or 0.
};

struct dump_index {
    const struct trace *trace;
    ARRAY(struct dumped_rank) ranks;
    struct map rank_by_number;
    ARRAY(struct dumped_group) groups;
    struct map group_by_name;
    struct key_set progress_keys;
    ARRAY(struct progress) progress;
    struct map sized_operations; // By name: whether all ranks must give it the same size.
    name_id send;
};

// Set `trace`, and zero the rest.
MUST_CHECK struct error *dump_index_build(struct dump_index *index);
void dump_index_deinit(struct dump_index *index);

static inline int64_t entry_value(struct entry entry, enum field field)
{
    return batch_value(entry.batch, field, entry.row);
}

int64_t entry_rank(const struct dump_index *index, struct entry entry);
int64_t entry_number(struct entry entry); // 0 if unknown.
// Equal for the entries of one collective on which the ranks agree.
uint64_t entry_signature(const struct dump_index *index, struct entry entry);
// These give NULL where the dumps have none.
struct dumped_rank *find_dumped_rank(const struct dump_index *index, int64_t number);
struct dumped_group *find_dumped_group(const struct dump_index *index, int64_t name);
// `channel` is 0 for collectives, and otherwise from transfer_channel().
struct progress dumped_progress(const struct dump_index *index, int64_t rank, int64_t group,
                                int64_t channel);
// `peer` is as the column has it.
static inline int64_t transfer_channel(bool is_send, int64_t peer)
{
    return is_send ? peer : -peer;
}
