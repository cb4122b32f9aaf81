#include "analyze/hangs/dump_index.h"

#include "base/order.h"
#include "trace/lists.h"
#include "trace/patterns.h"

enum {
    PROGRESS_KEY_WIDTH = 3
};

void dump_index_deinit(struct dump_index *index)
{
    free(index->ranks.items);
    map_deinit(&index->rank_by_number);
    for (size_t i = 0; i < index->groups.count; i++)
        free(index->groups.items[i].members.items);
    free(index->groups.items);
    map_deinit(&index->group_by_name);
    key_set_deinit(&index->progress_keys);
    free(index->progress.items);
    map_deinit(&index->sized_operations);
}

int64_t entry_rank(const struct dump_index *index, struct entry entry)
{
    return trace_process(index->trace, entry_value(entry, FIELD_PROCESS))->rank;
}

int64_t entry_number(struct entry entry)
{
    return most(entry_value(entry, FIELD_SEQUENCE), 1) - 1;
}

struct dumped_rank *find_dumped_rank(const struct dump_index *index, int64_t number)
{
    const uint64_t *place = map_find(&index->rank_by_number, (uint64_t)number);
    return place ? &index->ranks.items[*place] : NULL;
}

struct dumped_group *find_dumped_group(const struct dump_index *index, int64_t name)
{
    const uint64_t *place = map_find(&index->group_by_name, (uint64_t)name);
    return place ? &index->groups.items[*place] : NULL;
}

struct progress dumped_progress(const struct dump_index *index, int64_t rank, int64_t group,
                                int64_t channel)
{
    size_t place = key_set_find(&index->progress_keys, (int64_t[]){rank, group, channel});
    return place == SIZE_MAX ? (struct progress){0} : index->progress.items[place];
}

uint64_t entry_signature(const struct dump_index *index, struct entry entry)
{
    int64_t parts[3] = {entry_value(entry, FIELD_NAME)};
    if (*map_find(&index->sized_operations, (uint64_t)parts[0])) {
        parts[1] = entry_value(entry, FIELD_ENTRY_ELEMENTS);
        parts[2] = entry_value(entry, FIELD_ENTRY_TYPE);
    }
    return str_hash((struct str){(const char *)parts, sizeof parts});
}

// The ranks of an all-to-all, a scatter or an uneven gather rightly differ.
static struct error *note_operation(struct dump_index *index, int64_t name)
{
    if (map_find(&index->sized_operations, (uint64_t)name))
        return NULL;
    char buffer[64];
    struct str letters =
        lower_letters(names_text(index->trace->names, name), buffer, sizeof buffer);
    return map_put(&index->sized_operations, (uint64_t)name,
                   str_has_item(STR("allreduce broadcast reduce allgather allgatherbase "
                                    "reducescatter reducescatterbase"),
                                ' ', letters));
}

// Notes that the rank is a member of the group.
static struct error *add_progress(struct dump_index *index, struct entry row, int64_t channel,
                                  struct progress **out)
{
    int64_t rank = entry_rank(index, row), name = entry_value(row, FIELD_COMMUNICATOR);
    size_t place;
    TRY(key_set_add(&index->progress_keys, (int64_t[]){rank, name, channel}, &place));
    if (place == index->progress.count) {
        TRY(ARRAY_PUSH(&index->progress, (struct progress){0}));
        if (!find_dumped_rank(index, rank)) {
            TRY(ARRAY_PUSH(&index->ranks, (struct dumped_rank){.number = rank}));
            TRY(map_put(&index->rank_by_number, (uint64_t)rank, index->ranks.count - 1));
        }
        if (!find_dumped_group(index, name)) {
            TRY(ARRAY_PUSH(&index->groups, (struct dumped_group){.name = (name_id)name}));
            TRY(map_put(&index->group_by_name, (uint64_t)name, index->groups.count - 1));
        }
        TRY(ARRAY_PUSH(&find_dumped_group(index, name)->members, rank));
    }
    *out = &index->progress.items[place];
    return NULL;
}

static struct error *add_group(struct dump_index *index, struct entry row)
{
    struct progress *progress;
    TRY(add_progress(index, row, 0, &progress));
    progress->stated_finished = entry_value(row, FIELD_GROUP_FINISHED);
    struct dumped_group *group = find_dumped_group(index, entry_value(row, FIELD_COMMUNICATOR));
    group->description = (name_id)entry_value(row, FIELD_NAME);
    group->listed_members = (name_id)entry_value(row, FIELD_MEMBERS);
    return NULL;
}

// The parts of a batch share a number, and only its first is compared.
static struct error *compare_with_peers(struct dump_index *index, struct entry entry,
                                        struct map *signatures)
{
    struct dumped_group *group = find_dumped_group(index, entry_value(entry, FIELD_COMMUNICATOR));
    int64_t number = entry_number(entry);
    uint64_t key = (uint64_t)(group - index->groups.items) << 40 ^ (uint64_t)number;
    const uint64_t *known = map_find(signatures, key);
    if (!known)
        return map_put(signatures, key, entry_signature(index, entry));
    if (*known != entry_signature(index, entry) &&
        (!group->first_mismatch || number < group->first_mismatch))
        group->first_mismatch = number;
    return NULL;
}

static struct error *add_entry(struct dump_index *index, struct entry entry, struct map *signatures)
{
    int64_t name = entry_value(entry, FIELD_NAME), peer = entry_value(entry, FIELD_PEER);
    int64_t number = entry_number(entry);
    struct progress *progress;
    TRY(note_operation(index, name));
    TRY(add_progress(index, entry, transfer_channel(name == index->send, peer), &progress));
    if (peer)
        find_dumped_group(index, entry_value(entry, FIELD_COMMUNICATOR))->has_transfers = true;
    else if (number > progress->entered)
        TRY(compare_with_peers(index, entry, signatures));
    progress->entered = most(progress->entered, number);
    if (entry_value(entry, FIELD_ENTRY_STATE) == ENTRY_FINISHED) {
        progress->finished = most(progress->finished, number);
        return NULL;
    }
    struct entry *oldest = &find_dumped_rank(index, entry_rank(index, entry))->oldest;
    if (!oldest->batch || entry_value(entry, FIELD_START) < entry_value(*oldest, FIELD_START))
        *oldest = entry;
    return NULL;
}

// Where no dump lists them, the members are the ranks that have used the group.
static struct error *settle_members(const struct dump_index *index, struct dumped_group *group)
{
    struct str listed = names_text(index->trace->names, group->listed_members);
    size_t room = listed.length / 2 + 1;
    CLEANUP(free_pointer) int64_t *ranks = malloc(room * sizeof *ranks);
    if (!ranks)
        return &error_no_memory;
    int count = list_integers(listed, ranks, (int)least((int64_t)room, INT32_MAX));
    settle_ranks(&group->members);
    if (count <= 0)
        return NULL;
    group->members.count = 0;
    return ARRAY_APPEND(&group->members, ranks, (size_t)count);
}

struct error *dump_index_build(struct dump_index *index)
{
    const struct trace *trace = index->trace;
    CLEANUP(map_deinit) struct map signatures = {0};
    index->progress_keys.width = PROGRESS_KEY_WIDTH;
    TRY(names_intern(trace->names, STR("send"), &index->send));
    FOR_EACH_EVENT(batch, row, trace, EVENT_PROCESS_GROUP)
        TRY(add_group(index, (struct entry){batch, row}));
    FOR_EACH_EVENT(batch, row, trace, EVENT_COLLECTIVE_ENTRY)
        TRY(add_entry(index, (struct entry){batch, row}, &signatures));
    for (size_t i = 0; i < index->groups.count; i++)
        TRY(settle_members(index, &index->groups.items[i]));
    return NULL;
}
