// Blame from warpline's own recordings. They show who is stuck in communication, and from NCCL 2.25
// how many collectives each rank has entered in each communicator, but not what a rank waits for.
#include "analyze/hangs/blame.h"
#include "base/order.h"
#include "trace/counters.h"

// A rank may be several processes, such as a loader's workers.
struct rank {
    int64_t number;
    const struct incident *waiting; // It is stuck in communication.
    const struct incident *lag;     // A communicator in which others have entered more.
    bool leads;                     // It has entered more than another, in some communicator.
    stack_id stack;
};

struct group {
    int64_t least, most;
};

struct evidence {
    const struct trace *trace;
    const job_facts *job;
    ARRAY(struct rank) ranks;
    struct map group_by_name;
    ARRAY(struct group) groups;
};

static void evidence_deinit(struct evidence *evidence)
{
    free(evidence->ranks.items);
    map_deinit(&evidence->group_by_name);
    free(evidence->groups.items);
}

// NULL unless the incident is a count in one communicator.
static struct group *group_of(const struct evidence *evidence, const struct incident *incident)
{
    const uint64_t *place = map_find(&evidence->group_by_name, (uint64_t)incident->subject);
    return place && incident->kind == INCIDENT_ENTERED ? &evidence->groups.items[*place] : NULL;
}

static struct error *count_entries(struct evidence *evidence, const struct facts *facts)
{
    for (size_t i = 0; i < facts->incidents.count; i++) {
        const struct incident *count = &facts->incidents.items[i];
        if (count->kind != INCIDENT_ENTERED || !count->subject)
            continue;
        if (!group_of(evidence, count)) {
            TRY(map_put(&evidence->group_by_name, (uint64_t)count->subject,
                        evidence->groups.count));
            TRY(ARRAY_PUSH(&evidence->groups, (struct group){count->count, count->count}));
        }
        struct group *group = group_of(evidence, count);
        *group = (struct group){least(group->least, count->count), most(group->most, count->count)};
    }
    return NULL;
}

static void see_process(const struct evidence *evidence, const struct facts *facts,
                        struct rank *rank)
{
    for (size_t i = 0; i < facts->incidents.count; i++) {
        const struct incident *incident = &facts->incidents.items[i];
        const struct group *group = group_of(evidence, incident);
        if (group && incident->count == group->least && group->least < group->most && !rank->lag)
            rank->lag = incident;
        if (group && incident->count > group->least)
            rank->leads = true;
        if (incident->kind != INCIDENT_WHEREABOUTS)
            continue;
        // Of several captures, the last decides.
        if (incident->subject ||
            (rank->waiting >= facts->incidents.items && rank->waiting < incident))
            rank->waiting = incident->subject ? incident : NULL;
        if (!rank->stack || facts->steps.count > 0 || facts->collectives.count > 0)
            rank->stack = (stack_id)incident->stack;
    }
}

static struct error *gather(struct evidence *evidence)
{
    const job_facts *job = evidence->job;
    for (size_t place = 0; place < job->count; place++)
        TRY(count_entries(evidence, &job->items[place]));
    for (size_t place = 0; place < job->count; place++) {
        int64_t number = trace_process(evidence->trace, job->items[place].process)->rank;
        size_t count = evidence->ranks.count;
        if (number == NO_RANK)
            continue;
        if (count == 0 || evidence->ranks.items[count - 1].number != number)
            TRY(ARRAY_PUSH(&evidence->ranks, (struct rank){.number = number}));
        see_process(evidence, &job->items[place],
                    &evidence->ranks.items[evidence->ranks.count - 1]);
    }
    return NULL;
}

static bool waits(const struct rank *rank)
{
    return rank->waiting || rank->leads;
}

static struct error *name_collective(const struct evidence *evidence, const struct incident *lag,
                                     struct suspicion *out)
{
    struct str rest = str_after(names_text(evidence->trace->names, lag->subject),
                                COUNTER_COLLECTIVES_IN),
               id = STR("");
    str_next_item(&rest, ' ', &id);
    out->operation.number = lag->count + 1;
    if (!out->duration) {
        out->start = lag->start;
        out->duration = lag->duration;
    }
    return names_intern(evidence->trace->names, id, &out->operation.group);
}

static struct error *accuse(const struct evidence *evidence, bool (*is_guilty)(const struct rank *),
                            struct suspicion *suspicion)
{
    const struct incident *lag = NULL;
    for (size_t i = 0; i < evidence->ranks.count; i++) {
        const struct rank *rank = &evidence->ranks.items[i];
        if (is_guilty(rank)) {
            if (suspicion->ranks.count == 0) {
                suspicion->own.stack = rank->stack;
                lag = rank->lag;
            }
            TRY(ARRAY_PUSH(&suspicion->ranks, rank->number));
        } else if (rank->waiting && rank->waiting->duration > suspicion->duration) {
            suspicion->operation.name = (name_id)rank->waiting->subject;
            suspicion->operation.stack = rank->stack;
            suspicion->start = rank->waiting->start;
            suspicion->duration = rank->waiting->duration;
        }
    }
    return lag ? name_collective(evidence, lag, suspicion) : NULL;
}

static bool lags_freely(const struct rank *rank)
{
    return rank->lag && !waits(rank);
}

static bool is_free(const struct rank *rank)
{
    return !waits(rank);
}

static bool lags_and_leads(const struct rank *rank)
{
    return rank->lag && rank->leads;
}

struct error *blame_from_recordings(const struct trace *trace, const job_facts *job,
                                    struct blame *out)
{
    CLEANUP(evidence_deinit) struct evidence evidence = {.trace = trace, .job = job};
    TRY(gather(&evidence));
    size_t stuck = 0, unhindered = 0, lagging_freely = 0, lagging = 0, crossed = 0;
    for (size_t i = 0; i < evidence.ranks.count; i++) {
        const struct rank *rank = &evidence.ranks.items[i];
        stuck += rank->waiting != NULL;
        unhindered += is_free(rank);
        lagging_freely += lags_freely(rank);
        lagging += rank->lag != NULL;
        crossed += lags_and_leads(rank);
    }
    struct suspicion suspicion = {.kind = BLAME_NEVER_ENTERED};
    struct error *err = NULL;
    if (lagging_freely) {
        err = accuse(&evidence, lags_freely, &suspicion);
    } else if (stuck && unhindered) {
        err = accuse(&evidence, is_free, &suspicion);
    } else if (crossed > 1 && crossed == lagging) {
        suspicion.kind = BLAME_DEADLOCK;
        err = accuse(&evidence, lags_and_leads, &suspicion);
    } else {
        return NULL;
    }
    for (size_t i = 0; !err && i < evidence.ranks.count; i++)
        if (waits(&evidence.ranks.items[i]))
            err = ARRAY_PUSH(&out->victims, evidence.ranks.items[i].number);
    struct error *not_added = blame_add(out, suspicion);
    if (err)
        error_destroy(not_added);
    return err ? err : not_added;
}
