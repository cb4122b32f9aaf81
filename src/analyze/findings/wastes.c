#include "analyze/findings/wastes.h"

#include "analyze/findings/ledger.h"
#include "analyze/words.h"

#include <inttypes.h>

enum {
    MAX_WASTES_OF_A_GPU = 16
};

static const char *plural(int64_t count, const char *ending)
{
    return count == 1 ? "" : ending;
}

static void describe(const struct ledger *ledger, const struct account *account, struct text *out)
{
    const char *subject = names_text(ledger->blame->timeline->trace->names, account->subject).bytes;
    struct words cost = in_words((double)account->cost),
                 worst = in_words((double)account->worst_cost);
    int64_t count = account->count;
    double operations = (double)most(ledger->operations, 1);
    switch (account->rule) {
    case RULE_IDLE_GAP:
        text_format(out,
                    "The GPU was idle for %s in %" PRId64 " gap%s of up to %s, while the CPU was ",
                    cost.text, count, plural(count, "s"), worst.text);
        text_format(out, *subject ? "in '%s'." : "outside any range%s.", subject);
        break;
    case RULE_LAUNCH_BOUND:
        text_format(out,
                    "The GPU waited %s in all for the next launch. Its %" PRId64
                    " operations ran for %s each on average, and waited %s.",
                    cost.text, ledger->operations,
                    in_words((double)ledger->operation_time / operations).text,
                    in_words((double)account->cost / operations).text);
        break;
    case RULE_SYNCHRONIZATION:
        text_format(out,
                    "The GPU ran out of work in %" PRId64
                    " call%s of %s, and was idle for %s until the next launches.",
                    count, plural(count, "s"), subject, cost.text);
        break;
    case RULE_PAGEABLE_COPY:
        text_format(out,
                    "%" PRId64 " cop%s of %.1f MB in all used pageable host memory, and kept the "
                    "GPU from computing for %s.",
                    ledger->pageable_copies, ledger->pageable_copies == 1 ? "y" : "ies",
                    (double)ledger->pageable_bytes / 1e6, cost.text);
        break;
    case RULE_ALLOCATION:
        text_format(out,
                    "The GPU was idle for %s in %" PRId64
                    " gap%s while the CPU allocated or freed memory, after the first step.",
                    cost.text, count, plural(count, "s"));
        break;
    case RULE_EXPOSED_COMMUNICATION:
        text_format(out, "Collectives ran for %s, and for %s of that no other kernel did.",
                    in_words((double)ledger->communication_time).text, cost.text);
        break;
    case RULE_EXPOSED_COPY:
        text_format(out, "Copies to and from the GPU ran for %s, and for %s of that no kernel did.",
                    in_words((double)ledger->transfer_time).text, cost.text);
        break;
    default:
        text_format(out,
                    "%s went to compiling, loading code, first allocations and slow first steps; "
                    "the longest piece took %s.",
                    cost.text, worst.text);
    }
}

// The job's own ranges are trusted more than a repeating sequence, which may be a mere detail.
static bool steps_hold_most_work(const struct timeline *timeline, const struct step_run *steps)
{
    int64_t operations = 0, busy = 0;
    for (size_t i = 0; i < steps->count; i++) {
        operations += steps->items[i].gpu_operations;
        busy += steps->items[i].gpu_busy;
    }
    struct coverage all = {0};
    for (size_t i = 0; i < timeline->work.count; i++)
        if (timeline->work.items[i].role != ROLE_COMMUNICATION)
            coverage_add(&all, timeline->work.items[i].start, timeline->work.items[i].end);
    return operations > 0 &&
           (busy * 2 > all.length ||
            (steps->items[0].label && (size_t)operations * 2 > timeline->work.count));
}

// Takes the steps after warm-up, if the steps hold most of the work; else all of the GPU's time.
static struct error *choose_steady_part(struct ledger *ledger, const struct step_run *steps)
{
    const struct timeline *timeline = ledger->blame->timeline;
    bool has_loop = steps_hold_most_work(timeline, steps);
    size_t warm_up = has_loop ? warm_up_steps(steps) : 0;
    const struct step *last = has_loop ? &steps->items[steps->count - 1] : NULL;
    ledger->start = last ? steps->items[warm_up].start : ledger->work->start;
    ledger->end = ledger->start;
    for (const struct item *work = ledger->work; work < ledger->work + ledger->work_count; work++)
        if (!last || (last->label ? launch_time(timeline, work) : work->start) <
                         last->start + last->duration)
            ledger->end = most(ledger->end, work->end);
    ledger->loop_start = !last               ? INT64_MAX
                         : steps->count == 1 ? last->start
                                             : steps->items[0].start + steps->items[0].duration;

    int64_t setup_end = last ? steps->items[0].start : ledger->start;
    const interval_set *compiling = &ledger->blame->up_to[ACTIVITY_COMPILING];
    for (size_t i = 0; i < compiling->count && compiling->items[i].start < setup_end; i++) {
        int64_t start = compiling->items[i].start, end = least(compiling->items[i].end, setup_end);
        TRY(ledger_charge(ledger, RULE_WARM_UP, 0, end - start, start, end));
    }
    for (const struct step *step = steps->items; warm_up && step < steps->items + warm_up; step++)
        TRY(ledger_charge(ledger, RULE_WARM_UP, 0, step->duration - (int64_t)steps->median,
                          step->start, step->start + step->duration));
    return NULL;
}

static int compare_accounts(const void *left, const void *right)
{
    const struct account *a = left, *b = right;
    return a->cost != b->cost ? COMPARE(b->cost, a->cost) : COMPARE(a->worst_start, b->worst_start);
}

static struct error *examine_device(struct ledger *ledger, const struct step_run *steps,
                                    struct facts *facts)
{
    TRY(choose_steady_part(ledger, steps));
    TRY(ledger_examine(ledger));
    SORT(&ledger->accounts, compare_accounts);
    const struct trace *trace = ledger->blame->timeline->trace;
    for (size_t i = 0; i < ledger->accounts.count && i < MAX_WASTES_OF_A_GPU; i++) {
        const struct account *account = &ledger->accounts.items[i];
        CLEANUP(text_deinit) struct text text = {0};
        describe(ledger, account, &text);
        TRY(text_check(&text));
        name_id evidence;
        TRY(names_intern(trace->names, text_str(&text), &evidence));
        int64_t from = account->rule == RULE_WARM_UP ? trace->start : ledger->start;
        TRY(ARRAY_PUSH(&facts->wastes,
                       (struct waste){account->worst_start,
                                      account->worst_end - account->worst_start, ledger->work->lane,
                                      account->subject, evidence, account->rule, account->cost,
                                      ledger->end - from}));
    }
    return NULL;
}

struct error *find_wastes(const struct timeline *timeline, struct facts *facts)
{
    if (timeline->work.count == 0)
        return NULL;
    struct step_run steps;
    TRY(working_steps(&facts->steps, &steps));
    CLEANUP(blame_deinit) struct blame blame = {0};
    TRY(blame_init(&blame, timeline, &facts->steps));
    for (size_t first = 0, end; first < timeline->work.count; first = end) {
        end = lane_end(&timeline->work, first);
        CLEANUP(ledger_deinit)
        struct ledger ledger = {&blame, timeline->work.items + first, end - first};
        TRY(examine_device(&ledger, &steps, facts));
    }
    return NULL;
}
