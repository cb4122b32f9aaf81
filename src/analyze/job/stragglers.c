#include "analyze/job/stragglers.h"

#include "analyze/capture_times.h"
#include "analyze/matching.h"
#include "base/median.h"
#include "model/thresholds.h"

#include <math.h>

// The ranks that some collective had.
struct peer_group {
    size_t first; // In `members`.
    size_t count;
    bool is_pair; // Of a send and its receive. A pipeline's stages may wait by design.
};

struct counting {
    const struct trace *trace;
    const job_facts *job;
    struct rank_waits *waits;
    struct match_listener listener;
    ARRAY(struct rank_collectives) captures;
    ARRAY(size_t) place_of_capture;
    struct map seen_groups;
    ARRAY(struct peer_group) groups;
    ARRAY(size_t) members;
};

static void counting_deinit(struct counting *counting)
{
    free(counting->captures.items);
    free(counting->place_of_capture.items);
    map_deinit(&counting->seen_groups);
    free(counting->groups.items);
    free(counting->members.items);
}

void rank_waits_deinit(struct rank_waits *waits)
{
    free(waits->ranks.items);
    free(waits->stragglers.items);
}

static size_t component_of(struct rank_wait *ranks, size_t place)
{
    while (ranks[place].component != place)
        place = ranks[place].component = ranks[ranks[place].component].component;
    return place;
}

static struct error *remember_group(struct counting *counting, const struct matched *members,
                                    size_t count)
{
    struct peer_group group = {.first = counting->members.count,
                               .count = count,
                               .is_pair = is_point_to_point(names_text(
                                   counting->trace->names, members->collective->operation))};
    uint64_t hash = group.is_pair;
    for (size_t i = 0; i < count; i++)
        hash =
            (hash ^ (counting->place_of_capture.items[members[i].rank] + 2)) * 0x9e3779b97f4a7c15U +
            (hash >> 29);
    if (map_find(&counting->seen_groups, hash))
        return NULL;
    struct rank_wait *ranks = counting->waits->ranks.items;
    for (size_t i = 0; i < count; i++) {
        size_t place = counting->place_of_capture.items[members[i].rank];
        TRY(ARRAY_PUSH(&counting->members, place));
        ranks[component_of(ranks, place)].component =
            component_of(ranks, counting->members.items[group.first]);
    }
    TRY(map_put(&counting->seen_groups, hash, 0));
    return ARRAY_PUSH(&counting->groups, group);
}

static struct error *count_match(void *context, const struct matched *members, size_t count)
{
    struct counting *counting = context;
    int64_t shortest = INT64_MAX, longest = 0;
    bool is_set_up = false;
    for (size_t i = 0; i < count; i++) {
        shortest = least(shortest, members[i].collective->duration);
        longest = most(longest, members[i].collective->duration);
        is_set_up |= members[i].collective->is_set_up != 0;
    }
    for (size_t i = 0; i < count; i++) {
        const struct collective *collective = members[i].collective;
        struct rank_wait *rank =
            &counting->waits->ranks.items[counting->place_of_capture.items[members[i].rank]];
        struct lateness *late = &rank->late[is_set_up];
        rank->matched++;
        late->matched++;
        rank->waited += collective->duration - shortest;
        rank->held_up[is_set_up] += most(
            least(collective->duration - shortest, collective->duration - collective->hidden), 0);
        if (collective->duration > shortest || shortest == longest)
            continue;
        rank->came_last++;
        late->came_last++;
        if (longest - shortest > late->worst_delay)
            *late = (struct lateness){.matched = late->matched,
                                      .came_last = late->came_last,
                                      .worst_start = collective->start,
                                      .worst_delay = longest - shortest,
                                      .worst_operation = collective->operation};
    }
    if (counting->listener.visit)
        TRY(counting->listener.visit(counting->listener.context, members, count,
                                     counting->place_of_capture.items));
    return remember_group(counting, members, count);
}

// Cuts each process's collectives where its captures begin.
static struct error *list_captures(struct counting *counting)
{
    const struct trace *trace = counting->trace;
    CLEANUP(free_pointer) capture_list captures = {0};
    TRY(sort_captures(trace, &captures));
    for (size_t place = 0; place < counting->job->count; place++) {
        const struct facts *facts = &counting->job->items[place];
        const collective_list *all = &facts->collectives;
        size_t next =
            PARTITION_POINT(at, 0, captures.count, captures.items[at].process < facts->process);
        counting->waits->taking_part += all->count > 0;
        for (size_t first = 0, end; first < all->count; first = end) {
            bool has_own = next < captures.count && captures.items[next].process == facts->process;
            struct capture capture = has_own ? captures.items[next++]
                                             : (struct capture){.process = facts->process,
                                                                .start = trace->start,
                                                                .end = trace->end};
            bool has_more = next < captures.count && captures.items[next].process == facts->process;
            end = has_more ? PARTITION_POINT(at, first, all->count,
                                             all->items[at].start < captures.items[next].start)
                           : all->count;
            TRY(ARRAY_PUSH(&counting->captures,
                           (struct rank_collectives){.capture = capture,
                                                     .items = all->items + first,
                                                     .count = end - first}));
            TRY(ARRAY_PUSH(&counting->place_of_capture, place));
        }
    }
    return NULL;
}

typedef ARRAY(int64_t) time_list;

// `seen` has an entry for each rank, and none of them is `mark` yet.
static struct error *list_peers(const struct counting *counting, size_t place,
                                enum part_of_run part, size_t *seen, size_t mark, time_list *out)
{
    seen[place] = mark;
    for (size_t takes_pairs = 0; takes_pairs < 2 && out->count == 0; takes_pairs++) {
        for (const struct peer_group *group = counting->groups.items;
             group && group < counting->groups.items + counting->groups.count; group++) {
            const size_t *members = counting->members.items + group->first;
            size_t own = PARTITION_POINT(at, 0, group->count, members[at] < place);
            for (size_t i = 0; group->is_pair == takes_pairs && own < group->count &&
                               members[own] == place && i < group->count;
                 i++) {
                if (seen[members[i]] != mark)
                    TRY(ARRAY_PUSH(out, counting->waits->ranks.items[members[i]].held_up[part]));
                seen[members[i]] = mark;
            }
        }
    }
    return NULL;
}

static int64_t time_examined(const struct facts *facts, enum part_of_run part)
{
    int64_t whole = 0, in_steps = 0;
    for (size_t i = 0; i < facts->devices.count; i++)
        whole = most(whole, facts->devices.items[i].duration);
    for (size_t i = 0; i < facts->steps.count; i++)
        in_steps += facts->steps.items[i].duration;
    bool has_loop = facts->overviews.count > 0 && facts->overviews.items[0].loop_steps > 0;
    return has_loop && (part == IN_LOOP || whole == 0) ? in_steps : whole;
}

// On the host, the scheduler alone makes ranks wait for each other, in turns.
static bool is_straggler(const struct facts *facts, const struct straggler *candidate,
                         const struct lateness *late)
{
    if (facts->devices.count > 0)
        return is_significant(candidate->cost, candidate->examined) && late->came_last > 0;
    return candidate->examined > 0 && candidate->cost >= LEAST_ONE_OFF &&
           (double)candidate->cost >= (double)candidate->examined * NOISY_SHARE &&
           (double)late->came_last >= (double)late->matched * MOSTLY_LAST_SHARE;
}

static struct error *name_stragglers(struct counting *counting, enum part_of_run part)
{
    struct rank_waits *waits = counting->waits;
    size_t count = waits->ranks.count;
    CLEANUP(free_pointer) size_t *seen = calloc(2 * count + 1, sizeof *seen);
    CLEANUP(free_pointer) struct straggler *best = calloc(count + 1, sizeof *best); // By component.
    CLEANUP(free_pointer) time_list peers = {0};
    if (!seen || !best)
        return &error_no_memory;
    size_t *sizes = seen + count;
    for (size_t place = 0; place < count; place++)
        sizes[waits->ranks.items[place].component]++;
    for (size_t place = 0; place < count; place++) {
        const struct rank_wait *rank = &waits->ranks.items[place];
        peers.count = 0;
        if (rank->late[part].came_last > 0)
            TRY(list_peers(counting, place, part, seen, place + 1, &peers));
        int64_t cost = peers.count ? (int64_t)fmin(median_of(peers.items, peers.count), 0x1p62) -
                                         rank->held_up[part]
                                   : 0;
        if (cost > best[rank->component].cost)
            best[rank->component] =
                (struct straggler){.place = place,
                                   .part = part,
                                   .cost = cost,
                                   .examined = time_examined(&counting->job->items[place], part),
                                   .further = sizes[rank->component] - 1 - peers.count};
    }
    for (size_t i = 0; i < count; i++)
        if (best[i].cost > 0 && is_straggler(&counting->job->items[best[i].place], &best[i],
                                             &waits->ranks.items[best[i].place].late[part]))
            TRY(ARRAY_PUSH(&waits->stragglers, best[i]));
    return NULL;
}

struct error *find_waits(const struct trace *trace, const job_facts *job,
                         struct match_listener listener, struct rank_waits *out)
{
    CLEANUP(counting_deinit)
    struct counting counting = {.trace = trace, .job = job, .waits = out, .listener = listener};
    for (size_t place = 0; place < job->count; place++)
        TRY(ARRAY_PUSH(&out->ranks, (struct rank_wait){.component = place}));
    TRY(list_captures(&counting));
    struct matching matching = {.visit = count_match, .context = &counting};
    if (out->taking_part > 1)
        TRY(match_collectives(trace, counting.captures.items, counting.captures.count, &matching));
    out->assumed = matching.assumed;
    out->unsafe = matching.unsafe;
    for (size_t place = 0; place < job->count; place++)
        out->ranks.items[place].component = component_of(out->ranks.items, place);
    TRY(name_stragglers(&counting, IN_LOOP));
    return name_stragglers(&counting, IN_SET_UP);
}
