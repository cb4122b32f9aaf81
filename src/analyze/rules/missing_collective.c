// A rank entered fewer collectives than its peers, who then wait for it.
#include "analyze/rules/rule.h"
#include "trace/counters.h"

#include <stdlib.h>

// The ranks' counts of one communicator, or of all together.
struct group_count {
    int64_t most;
    size_t ranks;
    size_t ranks_with_most;
};

struct counts {
    struct map place_by_subject;
    ARRAY(struct group_count) list;
    bool has_groups;
};

static void counts_deinit(struct counts *counts)
{
    map_deinit(&counts->place_by_subject);
    free(counts->list.items);
}

static struct error *add_count(struct counts *counts, const struct incident *count)
{
    if (!map_find(&counts->place_by_subject, (uint64_t)count->subject)) {
        TRY(map_put(&counts->place_by_subject, (uint64_t)count->subject, counts->list.count));
        TRY(ARRAY_PUSH(&counts->list, (struct group_count){0}));
    }
    struct group_count *group =
        &counts->list.items[*map_find(&counts->place_by_subject, (uint64_t)count->subject)];
    group->ranks++;
    if (count->count > group->most)
        group->ranks_with_most = 0;
    group->ranks_with_most += count->count >= group->most;
    group->most = most(group->most, count->count);
    counts->has_groups |= count->subject != 0;
    return NULL;
}

static const struct group_count *group_of(const struct counts *counts, const struct incident *count)
{
    if (count->kind != INCIDENT_ENTERED)
        return NULL;
    return &counts->list.items[*map_find(&counts->place_by_subject, (uint64_t)count->subject)];
}

// The first communicator in which the process is behind, or NULL. Where only totals are known, the
// stages of a pipeline may differ by design, so at least half the ranks must agree on the most.
static const struct incident *find_lag(const struct counts *counts, const struct facts *facts)
{
    for (size_t i = 0; i < facts->incidents.count; i++) {
        const struct incident *count = &facts->incidents.items[i];
        const struct group_count *group = group_of(counts, count);
        if (group && (count->subject != 0) == counts->has_groups && count->count < group->most &&
            (counts->has_groups || 2 * group->ranks_with_most >= group->ranks))
            return count;
    }
    return NULL;
}

// A rank that is ahead in one communicator waits there, and cannot be blamed for lagging in
// another.
static bool waits_in_a_group(const struct counts *counts, const struct facts *facts)
{
    for (size_t i = 0; i < facts->incidents.count; i++) {
        const struct incident *count = &facts->incidents.items[i];
        const struct group_count *group = group_of(counts, count);
        if (group && count->subject && count->count == group->most &&
            group->ranks_with_most < group->ranks)
            return true;
    }
    return false;
}

static struct error *add_lagging(const struct job_graph *job, const struct counts *counts,
                                 bool takes_waiting, finding_list *out)
{
    for (size_t place = 0; place < job->facts->count; place++) {
        const struct incident *lag = find_lag(counts, &job->facts->items[place]);
        if (!lag || (!takes_waiting && waits_in_a_group(counts, &job->facts->items[place])))
            continue;
        struct finding finding = {.rule = &missing_collective_rule,
                                  .cost = lag->duration,
                                  .place = place,
                                  .start = lag->start,
                                  .duration = lag->duration,
                                  .incident = lag,
                                  .peer_count = group_of(counts, lag)->most,
                                  .peers = group_of(counts, lag)->ranks_with_most};
        TRY(name_after_process(job, &finding));
        TRY(ARRAY_PUSH(out, finding));
    }
    return NULL;
}

static enum urgency urgency(const struct finding *finding)
{
    (void)finding;
    return URGENCY_MISSING_RANK;
}

static struct error *find(struct job_graph *job, finding_list *out)
{
    CLEANUP(counts_deinit) struct counts counts = {0};
    for (size_t place = 0; place < job->facts->count; place++)
        for (size_t i = 0; i < job->facts->items[place].incidents.count; i++)
            if (job->facts->items[place].incidents.items[i].kind == INCIDENT_ENTERED)
                TRY(add_count(&counts, &job->facts->items[place].incidents.items[i]));
    size_t before = out->count;
    TRY(add_lagging(job, &counts, false, out));
    // If all that lag also wait, they wait for each other, and all are named.
    return out->count == before ? add_lagging(job, &counts, true, out) : NULL;
}

static void describe(struct text *out, const struct job_graph *job, const struct finding *finding)
{
    const struct incident *count = finding->incident;
    struct str host = names_text(job->trace->names, process_at(job, finding->place)->host);
    text_format(out,
                "Only %s entered by %s%s%s, against %" PRId64
                " by %s. It entered its last %s before the end.",
                counted(count->count, "collective was", "collectives were").text,
                subject_text(job, finding), host.length ? " on " : "", host.bytes,
                finding->peer_count,
                counted((int64_t)finding->peers, "other rank", "other ranks").text,
                in_words((double)count->duration).text);
    if (count->subject) {
        struct str id =
            str_after(names_text(job->trace->names, count->subject), COUNTER_COLLECTIVES_IN);
        text_format(out, " That is in communicator %.*s.", (int)strcspn(id.bytes, " "), id.bytes);
    }
}

const struct rule missing_collective_rule = {
    .key = "missing_collective",
    .title = "One rank entered fewer collectives than the rest",
    .find = find,
    .describe = describe,
    .place = place_process,
    .advice =
        "The others wait for this rank. See what it was doing instead, in its own finding, its log "
        "and `warpline info`: it may have crashed, run out of data, or taken another branch.",
    .urgency = urgency,
};
