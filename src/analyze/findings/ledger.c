#include "analyze/findings/ledger.h"

#include "base/deadline.h"

// A shorter gap is the overhead between two launches. A longer one is the CPU doing something else.
#define LONG_GAP (500 * MICROSECONDS)
// Short gaps with less work than this between them are one launch-bound stretch.
#define STRETCH_BREAK MILLISECONDS

void ledger_deinit(struct ledger *ledger)
{
    key_set_deinit(&ledger->keys);
    free(ledger->accounts.items);
}

static struct error *find_account(struct ledger *ledger, enum rule rule, name_id subject,
                                  struct account **out)
{
    ledger->keys.width = 2;
    size_t number;
    TRY(key_set_add(&ledger->keys, (int64_t[]){rule, subject}, &number));
    if (number == ledger->accounts.count)
        TRY(ARRAY_PUSH(&ledger->accounts, (struct account){rule, subject}));
    *out = &ledger->accounts.items[number];
    return NULL;
}

struct error *ledger_charge(struct ledger *ledger, enum rule rule, name_id subject, int64_t cost,
                            int64_t start, int64_t end)
{
    if (cost <= 0)
        return NULL;
    struct account *account;
    TRY(find_account(ledger, rule, subject, &account));
    account->cost += cost;
    account->count++;
    if (cost > account->worst_cost) {
        account->worst_cost = cost;
        account->worst_start = start;
        account->worst_end = end;
    }
    return NULL;
}

// "data" for a range in the default domain, and without a step's number.
static struct error *name_subject(const struct ledger *ledger, const struct item *item,
                                  name_id *out)
{
    struct names *names = ledger->blame->timeline->trace->names;
    *out = item ? item->label : 0;
    if (!item || !(RANGE_KINDS >> item->batch->kind & 1))
        return NULL;
    name_id name =
        item_value(item, FIELD_DOMAIN) ? item->label : (name_id)item_value(item, FIELD_NAME);
    return names_intern(names, without_serial_number(names_text(names, name)), out);
}

struct stretch {
    int64_t start;
    int64_t end;
    int64_t cost;
};

static struct error *close_stretch(struct ledger *ledger, struct stretch *stretch)
{
    TRY(ledger_charge(ledger, RULE_LAUNCH_BOUND, 0, stretch->cost, stretch->start, stretch->end));
    stretch->cost = 0;
    return NULL;
}

static struct error *charge_gap(struct ledger *ledger, int64_t start, const struct item *next,
                                struct stretch *stretch)
{
    static const enum rule rule_of[ACTIVITY_COUNT] = {RULE_WARM_UP, RULE_ALLOCATION,
                                                      RULE_PAGEABLE_COPY};
    const struct blame *blame = ledger->blame;
    const struct item *call = blame->timeline->call_of[next - blame->timeline->work.items];
    int64_t end = next->start, left = end - start;
    // Work that was already queued waited for the GPU itself, or for another GPU.
    if (call ? call->end <= start : left < LONG_GAP)
        return NULL;
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++) {
        int64_t spent = time_spent(blame, activity, start, end);
        // The rest of a gap that compiling fills is the compiler's work too.
        spent = activity == ACTIVITY_COMPILING && spent > left / 2 ? left : spent;
        bool is_setup = activity == ACTIVITY_ALLOCATING && end < ledger->loop_start;
        TRY(ledger_charge(ledger, is_setup ? RULE_WARM_UP : rule_of[activity], 0, spent, start,
                          end));
        left -= spent;
    }
    if (left >= LONG_GAP) {
        name_id subject;
        TRY(name_subject(ledger, main_occupant(blame, call, start, end), &subject));
        return ledger_charge(ledger, RULE_IDLE_GAP, subject, left, start, end);
    }
    const struct item *wait = call ? waiting_call(blame, call->lane, start) : NULL;
    if (wait)
        return ledger_charge(ledger, RULE_SYNCHRONIZATION, wait->label, left, wait->start, end);
    if (start - stretch->end > STRETCH_BREAK)
        TRY(close_stretch(ledger, stretch));
    *stretch = (struct stretch){stretch->cost ? stretch->start : start, end, stretch->cost + left};
    return NULL;
}

static struct error *charge_idle_time(struct ledger *ledger)
{
    struct stretch stretch = {0};
    int64_t busy_until = ledger->start;
    for (size_t i = 0; i < ledger->work_count && ledger->work[i].start < ledger->end; i++) {
        const struct item *work = &ledger->work[i];
        if (work->start > busy_until)
            TRY(charge_gap(ledger, busy_until, work, &stretch));
        busy_until = most(busy_until, work->end);
        ledger->operations += work->start >= ledger->start;
        ledger->operation_time += work->start >= ledger->start ? item_duration(work) : 0;
    }
    return close_stretch(ledger, &stretch);
}

static bool is_communication(const struct item *work)
{
    return work->role == ROLE_COMMUNICATION;
}

// A copy within the GPU is work like any kernel's.
static bool is_other_transfer(const struct item *work)
{
    int64_t kind = item_value(work, FIELD_COPY_KIND);
    return (kind == COPY_HOST_TO_DEVICE || kind == COPY_DEVICE_TO_HOST ||
            kind == COPY_PEER_TO_PEER) &&
           !is_pageable_copy(work);
}

// Charges the time in which work that passes `test` ran and nothing in `hidden` did, then adds it
// to `hidden`.
static struct error *charge_exposed(struct ledger *ledger, enum rule rule,
                                    bool (*test)(const struct item *), interval_set *hidden,
                                    int64_t *whole)
{
    CLEANUP(free_pointer) interval_set running = {0};
    for (const struct item *work = ledger->work; work < ledger->work + ledger->work_count; work++)
        if (test(work) && work->end > ledger->start && work->start < ledger->end)
            TRY(intervals_add(&running, most(work->start, ledger->start),
                              least(work->end, ledger->end)));
    intervals_settle(&running);
    for (size_t i = 0; i < running.count; i++) {
        int64_t start = running.items[i].start, end = running.items[i].end;
        *whole += end - start;
        TRY(ledger_charge(ledger, rule, 0, end - start - intervals_overlap(hidden, start, end),
                          start, end));
    }
    TRY(ARRAY_APPEND(hidden, running.items, running.count));
    if (running.count > 0)
        intervals_settle(hidden);
    return NULL;
}

struct error *ledger_examine(struct ledger *ledger)
{
    TRY(charge_idle_time(ledger));
    CLEANUP(free_pointer) interval_set compute = {0};
    for (const struct item *work = ledger->work; work < ledger->work + ledger->work_count; work++) {
        if (work->role == ROLE_NONE)
            TRY(intervals_add(&compute, work->start, work->end));
        if (is_pageable_copy(work) && work->start >= ledger->start && work->start < ledger->end) {
            ledger->pageable_copies++;
            ledger->pageable_bytes += item_value(work, FIELD_BYTES);
        }
    }
    intervals_settle(&compute);
    TRY(charge_exposed(ledger, RULE_EXPOSED_COMMUNICATION, is_communication, &compute,
                       &ledger->communication_time));
    TRY(charge_exposed(ledger, RULE_PAGEABLE_COPY, is_pageable_copy, &compute, &(int64_t){0}));
    return charge_exposed(ledger, RULE_EXPOSED_COPY, is_other_transfer, &compute,
                          &ledger->transfer_time);
}
