// Earlier summaries hold findings in words, and no graph. Each finding becomes an incident or an
// account that keeps its words, and the loop becomes one chain of those accounts.
#include "analyze/facts/parts.h"
#include "analyze/facts/stored_graph.h"

#include <stdlib.h>

// By the rule's stored number: what it becomes, and what its fix left of its time.
static const struct {
    enum {
        DROPPED,
        ACCOUNT,
        INCIDENT
    } becomes;
    int as;
    double left;
} old_rules[] = {
    {ACCOUNT, CAUSE_HOST, 0},
    {ACCOUNT, CAUSE_LAUNCH, 0},
    {ACCOUNT, CAUSE_WAIT, 0},
    {ACCOUNT, CAUSE_PAGEABLE_COPY, 0},
    {ACCOUNT, CAUSE_ALLOCATING, 0},
    {ACCOUNT, CAUSE_COLLECTIVE, 0},
    {DROPPED, 0, 0},
    {ACCOUNT, CAUSE_WARM_UP, 0},
    {ACCOUNT, CAUSE_COPY, 0},
    {INCIDENT, INCIDENT_THROTTLING, 0},
    {INCIDENT, INCIDENT_HANG, 0},
    {INCIDENT, INCIDENT_ENTERED, 0},
    {ACCOUNT, CAUSE_PLAIN_FP32, 1.0 / 3},
    {ACCOUNT, CAUSE_MISALIGNED, 0.5},
    {ACCOUNT, CAUSE_CONVERSION, 0},
    {ACCOUNT, CAUSE_UNFUSED_ATTENTION, 0},
    {ACCOUNT, CAUSE_SHORT_CHAIN, 0.5},
    {ACCOUNT, CAUSE_SMALL_GRID, 0.5},
    {DROPPED, 0, 0},
    {DROPPED, 0, 0},
    {ACCOUNT, CAUSE_LOADING_DATA, 0},
    {ACCOUNT, CAUSE_COLLECTING, 0},
    {ACCOUNT, CAUSE_AWAITING_GIL, 0},
    {ACCOUNT, CAUSE_COMPILING, 0},
    {ACCOUNT, CAUSE_WRITING, 0},
    {INCIDENT, INCIDENT_CPU_QUOTA, 0},
    {INCIDENT, INCIDENT_CPU_WAIT, 0},
    {INCIDENT, INCIDENT_MEMORY_PRESSURE, 0},
    {INCIDENT, INCIDENT_SHARED_MEMORY, 0},
};

static struct error *upgrade_incident(const struct old_finding *old, int64_t mean_step,
                                      struct facts *facts)
{
    struct incident incident = {.start = old->start,
                                .duration = old->duration,
                                .kind = old_rules[old->rule].as,
                                .device = old->device,
                                .remark = old->evidence,
                                .words = old->where};
    if (incident.kind == INCIDENT_ENTERED) {
        incident.subject = old->subject;
        incident.count = old->cost;
    } else {
        incident.cost = incident.lasted = most(old->cost, 0);
        incident.examined = old->examined;
    }
    if (old->has_gain) {
        incident.loop_cost = old->gain;
        incident.loop_time = mean_step;
    }
    return ARRAY_PUSH(&facts->incidents, incident);
}

struct chain_of_accounts {
    struct facts *facts;
    int64_t capture;
    int64_t steps;
    int64_t left; // Of the loop's time.
    int64_t accounts;
    int64_t edges;
};

static struct error *add_link(struct chain_of_accounts *chain, int64_t account, int64_t lag,
                              int64_t scalable)
{
    lag = least(lag, chain->left);
    chain->left -= lag;
    int64_t number = chain->edges++;
    return ARRAY_PUSH(&chain->facts->edges, (struct stored_edge){.capture = chain->capture,
                                                                 .number = number,
                                                                 .from = number,
                                                                 .to = number + 1,
                                                                 .lag = lag,
                                                                 .scalable = least(scalable, lag),
                                                                 .account = account,
                                                                 .type = EDGE_RUN});
}

static struct error *upgrade_finding(struct chain_of_accounts *chain, const struct old_finding *old)
{
    int64_t cost = most(old->cost, 0), number = chain->accounts++;
    TRY(ARRAY_PUSH(&chain->facts->accounts, (struct account){.start = old->start,
                                                             .duration = old->duration,
                                                             .subject = old->subject,
                                                             .capture = chain->capture,
                                                             .number = number,
                                                             .cause = old_rules[old->rule].as,
                                                             .is_one_off = old->is_one_off != 0,
                                                             .device = old->device,
                                                             .total = cost,
                                                             .placed = cost,
                                                             .idle = cost,
                                                             .outside = old->is_one_off ? cost : 0,
                                                             .remark = old->evidence}));
    if (old->where)
        TRY(ARRAY_PUSH(&chain->facts->sites, (struct site){.capture = chain->capture,
                                                           .account = number,
                                                           .time = cost,
                                                           .words = old->where}));
    int64_t scalable = cost;
    if (old->has_gain)
        scalable = whole_ns((double)most(old->gain, 0) * (double)chain->steps /
                            (1 - old_rules[old->rule].left));
    return old->is_one_off ? NULL : add_link(chain, number, cost, scalable);
}

// The first release stored no overview.
static struct error *add_missing_overview(struct facts *facts)
{
    struct overview overview = {.start = INT64_MAX};
    struct step_run run;
    TRY(working_steps(&facts->steps, &run));
    for (size_t i = 0; i < facts->devices.count; i++) {
        overview.start = least(overview.start, facts->devices.items[i].start);
        overview.duration = most(overview.duration, facts->devices.items[i].duration);
    }
    overview.loop_steps = (int64_t)run.count;
    if (run.count > 0) {
        const struct step *last = &run.items[run.count - 1];
        overview.start = least(overview.start, run.items->start);
        overview.duration = most(overview.duration, last->start + last->duration - overview.start);
        overview.old_mean_step =
            (last->start + last->duration - run.items->start) / overview.loop_steps;
    }
    return overview.duration > 0 ? ARRAY_PUSH(&facts->overviews, overview) : NULL;
}

// All of a process's earlier captures share one graph, which the first of them names.
static struct error *upgrade_loop(struct facts *facts, struct chain_of_accounts *chain)
{
    const int64_t capture = INT64_MIN; // Before all others, so that the rows stay in order.
    *chain = (struct chain_of_accounts){.facts = facts, .capture = capture, .accounts = 1};
    for (size_t i = 0; i < facts->overviews.count; i++) {
        struct overview *overview = &facts->overviews.items[i];
        int64_t mean = overview->old_mean_step > 0
                           ? overview->old_mean_step
                           : overview->duration / most(overview->loop_steps, 1);
        chain->left += whole_ns((double)mean * (double)most(overview->loop_steps, 1));
        chain->steps += overview->loop_steps;
        overview->capture = capture;
        overview->is_estimate = true;
    }
    chain->steps = most(chain->steps, 1);
    return ARRAY_PUSH(&facts->accounts,
                      (struct account){.capture = capture, .cause = CAUSE_UNRECORDED});
}

struct error *upgrade_facts(struct facts *facts)
{
    bool has_graph = facts->accounts.count > 0;
    if (!has_graph && facts->overviews.count == 0)
        TRY(add_missing_overview(facts));
    bool needs_graph =
        !has_graph && (facts->devices.count > 0 || whole_overview(facts).loop_steps > 0);
    struct chain_of_accounts chain = {.steps = 1};
    if (needs_graph)
        TRY(upgrade_loop(facts, &chain));
    int64_t whole = chain.left;
    for (size_t i = 0; i < facts->old_findings.count; i++) {
        const struct old_finding *old = &facts->old_findings.items[i];
        if ((uint64_t)old->rule >= COUNT_OF(old_rules))
            continue;
        if (old_rules[old->rule].becomes == INCIDENT)
            TRY(upgrade_incident(old, whole / chain.steps, facts));
        else if (old_rules[old->rule].becomes == ACCOUNT && needs_graph)
            TRY(upgrade_finding(&chain, old));
    }
    facts->old_findings.count = 0;
    if (!needs_graph)
        return NULL;
    for (size_t i = 0; i < facts->sums.count; i++)
        if (facts->sums.items[i].table == SUM_OLD_LINE)
            TRY(ARRAY_PUSH(&facts->sites, (struct site){.capture = chain.capture,
                                                        .time = facts->sums.items[i].total,
                                                        .words = facts->sums.items[i].name}));
    facts->accounts.items->total = chain.left;
    TRY(add_link(&chain, 0, chain.left, chain.left));
    return ARRAY_PUSH(&facts->sampled, (struct sampled_step){.capture = chain.capture,
                                                             .host_end = chain.edges,
                                                             .is_whole_span = true,
                                                             .stands_for = whole});
}
