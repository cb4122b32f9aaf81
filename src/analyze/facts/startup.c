#include "analyze/facts/startup.h"

#include "analyze/facts/stages.h"
#include "analyze/stacks.h"

// A sample speaks for the time until the next, unless that is this much overdue.
#define LONGEST_SILENCE (100 * MILLISECONDS)

struct sight {
    int64_t time;
    int64_t until;
    stack_id stack;
    bool is_asleep;
};

struct timeline {
    ARRAY(struct sight) sights; // Of its main thread, by time.
    bool has_steps;
};

struct walk {
    const struct trace *trace;
    struct timeline *timelines; // By process.
    size_t count;
    struct line_finder lines;
    struct map reading_of_stack;
    ARRAY(struct stage_reading) readings;
    struct key_set keys; // Of the parts.
    struct startup *out;
};

static void walk_deinit(struct walk *walk)
{
    for (size_t i = 0; walk->timelines && i < walk->count; i++)
        free(walk->timelines[i].sights.items);
    free(walk->timelines);
    line_finder_deinit(&walk->lines);
    map_deinit(&walk->reading_of_stack);
    free(walk->readings.items);
    key_set_deinit(&walk->keys);
}

void startup_select(struct selection *selection)
{
    facts_select(FACTS_STEPS, selection);
    selection_add(selection, KIND(PYTHON_SAMPLE), ALL_FIELDS);
}

static int compare_sights(const void *left, const void *right)
{
    return COMPARE(((const struct sight *)left)->time, ((const struct sight *)right)->time);
}

static struct error *list_sights(struct walk *walk, int64_t end)
{
    FOR_EACH_EVENT(batch, row, walk->trace, EVENT_PYTHON_SAMPLE) {
        int64_t process = batch_value(batch, FIELD_PROCESS, row);
        int64_t time = batch_value(batch, FIELD_START, row);
        if (time >= end ||
            batch_value(batch, FIELD_THREAD, row) != trace_process(walk->trace, process)->pid)
            continue;
        int64_t reach = least(sample_length(batch, row) + LONGEST_SILENCE, end - time);
        TRY(ARRAY_PUSH(&walk->timelines[process].sights,
                       (struct sight){.time = time,
                                      .until = time + reach,
                                      .stack = (stack_id)batch_value(batch, FIELD_STACK, row),
                                      .is_asleep = batch_value(batch, FIELD_THREAD_STATE, row) ==
                                                   THREAD_SLEEPING}));
    }
    for (size_t i = 0; i < walk->count; i++)
        SORT(&walk->timelines[i].sights, compare_sights);
    return NULL;
}

// The process's last one before `time`, or NULL.
static const struct sight *sight_before(const struct walk *walk, size_t process, int64_t time)
{
    const struct sight *sights = walk->timelines[process].sights.items;
    size_t next =
        PARTITION_POINT(at, 0, walk->timelines[process].sights.count, sights[at].time < time);
    return next > 0 ? &sights[next - 1] : NULL;
}

static struct error *read_sight(struct walk *walk, const struct sight *sight,
                                struct stage_reading *out)
{
    const uint64_t *known = map_find(&walk->reading_of_stack, sight->stack);
    if (known) {
        *out = walk->readings.items[*known];
        return NULL;
    }
    TRY(read_stage(&walk->lines, sight->stack, out));
    TRY(ARRAY_PUSH(&walk->readings, *out));
    return map_put(&walk->reading_of_stack, sight->stack, walk->readings.count - 1);
}

static bool is_child_of(const struct walk *walk, size_t child, size_t parent)
{
    const struct process *a = trace_process(walk->trace, (int64_t)child),
                         *b = trace_process(walk->trace, (int64_t)parent);
    return a->host == b->host && a->parent_pid == b->pid;
}

static bool is_worker(const struct walk *walk, size_t process)
{
    return walk->timelines[process].has_steps ||
           trace_process(walk->trace, (int64_t)process)->rank != NO_RANK;
}

// If the process waits at `time` for a peer or a child that is at work, gives that one.
static struct error *follow_wait(struct walk *walk, int64_t time, size_t *process)
{
    const struct sight *sight = sight_before(walk, *process, time);
    struct stage_reading own, reading;
    TRY(read_sight(walk, sight, &own));
    bool awaits_peer = own.stage == STAGE_RENDEZVOUS;
    // The children of a compiler do its work, and are no stage of their own.
    bool awaits_child = sight->is_asleep && own.may_await_child && own.stage == STAGE_OTHER;
    for (size_t other = 0; (awaits_peer || awaits_child) && other < walk->count; other++) {
        if (awaits_peer ? !is_worker(walk, other) : !is_child_of(walk, other, *process))
            continue;
        sight = sight_before(walk, other, time);
        if (!sight || sight->until < time)
            continue;
        TRY(read_sight(walk, sight, &reading));
        if (reading.stage != STAGE_RENDEZVOUS && !(sight->is_asleep && reading.may_await_child)) {
            *process = other;
            return NULL;
        }
    }
    return NULL;
}

// Whoever ran before a process began: its parent, or behind a shell the last to be seen.
// SIZE_MAX if none did.
static size_t predecessor(const struct walk *walk, size_t process, int64_t time)
{
    size_t latest = SIZE_MAX;
    int64_t latest_time = INT64_MIN;
    for (size_t other = 0; other < walk->count; other++) {
        const struct sight *sight = sight_before(walk, other, time);
        if (sight && process != SIZE_MAX && is_child_of(walk, process, other))
            return other;
        if (sight && sight->time > latest_time) {
            latest = other;
            latest_time = sight->time;
        }
    }
    return latest;
}

static struct error *add_part(struct walk *walk, size_t process, struct stage_reading reading,
                              int64_t start, int64_t end)
{
    size_t number;
    if (end <= start)
        return NULL;
    TRY(key_set_add(&walk->keys, (int64_t[]){(int64_t)process, reading.stage, reading.name},
                    &number));
    if (number == walk->out->parts.count)
        TRY(ARRAY_PUSH(&walk->out->parts, (struct startup_part){.process = (int64_t)process,
                                                                .stage = reading.stage,
                                                                .name = reading.name}));
    walk->out->parts.items[number].start = start;
    walk->out->parts.items[number].time += end - start;
    return NULL;
}

static struct error *walk_back(struct walk *walk, size_t process, int64_t begin, int64_t time)
{
    while (time > begin) {
        if (process == SIZE_MAX || !sight_before(walk, process, time)) {
            size_t earlier = predecessor(walk, process, time);
            if (earlier == SIZE_MAX)
                break;
            process = earlier;
        }
        TRY(follow_wait(walk, time, &process));
        const struct sight *sight = sight_before(walk, process, time);
        struct stage_reading reading;
        TRY(read_sight(walk, sight, &reading));
        int64_t start = most(sight->time, begin),
                seen_until = least(most(sight->until, start), time);
        TRY(add_part(walk, process, (struct stage_reading){0}, seen_until, time));
        TRY(add_part(walk, process, reading, start, seen_until));
        time = start;
    }
    if (walk->out->parts.count == 0)
        return NULL;
    return add_part(walk, process, (struct stage_reading){0}, begin, time);
}

struct error *trace_startup(const struct trace *trace, const job_facts *job, struct startup *out)
{
    *out = (struct startup){0};
    CLEANUP(walk_deinit)
    struct walk walk = {.trace = trace,
                        .timelines = calloc(job->count + 1, sizeof *walk.timelines),
                        .count = job->count,
                        .lines.trace = trace,
                        .keys.width = 3,
                        .out = out};
    if (!walk.timelines)
        return &error_no_memory;
    size_t last = SIZE_MAX;
    int64_t end = trace->end;
    for (const struct facts *facts = job->items; facts < job->items + job->count; facts++) {
        if (facts->steps.count == 0)
            continue;
        walk.timelines[facts->process].has_steps = true;
        if (last == SIZE_MAX || host_start(facts->steps.items) > end) {
            last = (size_t)facts->process;
            end = host_start(facts->steps.items);
        }
    }
    out->ends_at_step = last != SIZE_MAX;
    out->time = end - trace->start;
    TRY(list_sights(&walk, end));
    return walk_back(&walk, last, trace->start, end);
}
