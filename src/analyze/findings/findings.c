#include "analyze/findings/findings.h"

#include "analyze/findings/incidents.h"
#include "analyze/stragglers.h"
#include "analyze/words.h"

#include <inttypes.h>

static struct error *add_waste(struct key_set *causes, struct waste waste, int64_t process,
                               finding_list *out)
{
    if ((uint64_t)waste.rule >= RULE_MISSING_COLLECTIVE ||
        (waste.rule < RULE_THROTTLING && !is_significant(waste.cost, waste.examined)))
        return NULL;
    size_t number;
    TRY(key_set_add(causes, (int64_t[]){waste.rule, waste.subject}, &number));
    if (number == out->count)
        TRY(ARRAY_PUSH(out, (struct finding){0}));
    struct finding *finding = &out->items[number];
    finding->gpus++;
    if (finding->gpus == 1 || waste.cost > finding->worst.cost)
        *finding = (struct finding){waste, process, finding->gpus};
    return NULL;
}

static struct error *add_straggler(const struct trace *trace, const job_facts *job,
                                   const struct waits *waits, finding_list *out)
{
    const struct facts *facts = &job->items[waits->straggler];
    const struct rank_wait *rank = &waits->ranks.items[waits->straggler];
    CLEANUP(text_deinit) struct text label = {0};
    CLEANUP(text_deinit) struct text text = {0};
    append_process_label(&label, trace, facts->process);
    struct str host = names_text(trace->names, trace_process(trace, facts->process)->host);
    text_format(
        &text,
        "The last to arrive at %" PRId64 " of %" PRId64
        " matched collectives was %s%s%s. The median other rank waited %s longer than it did.",
        rank->came_last, rank->matched, text_chars(&label), host.length ? " on " : "", host.bytes,
        in_words((double)waits->cost).text);
    TRY(text_check(&label));
    TRY(text_check(&text));
    name_id subject, evidence;
    TRY(names_intern(trace->names, text_str(&label), &subject));
    TRY(names_intern(trace->names, text_str(&text), &evidence));
    struct waste waste = {rank->worst_start - rank->worst_delay,
                          rank->worst_delay,
                          facts->devices.count ? facts->devices.items[0].device : 0,
                          subject,
                          evidence,
                          RULE_STRAGGLER,
                          waits->cost,
                          waits->examined};
    return ARRAY_PUSH(out, (struct finding){waste, facts->process, 1});
}

static int compare_findings(const void *left, const void *right)
{
    const struct waste *a = &((const struct finding *)left)->worst,
                       *b = &((const struct finding *)right)->worst;
    // While a job is stuck, nothing else matters.
    if (a->rule != b->rule && most(a->rule, b->rule) >= RULE_HANG)
        return COMPARE(b->rule, a->rule);
    return a->cost != b->cost ? COMPARE(b->cost, a->cost) : COMPARE(a->start, b->start);
}

struct error *list_findings(const struct trace *trace, const job_facts *job, finding_list *out)
{
    CLEANUP(free_pointer) struct waits waits = {0};
    TRY(match_collectives(job, &waits));
    CLEANUP(key_set_deinit) struct key_set causes = {.width = 2};
    for (size_t place = 0; place < job->count; place++) {
        const struct facts *facts = &job->items[place];
        for (size_t i = 0; i < facts->wastes.count; i++) {
            struct waste waste = facts->wastes.items[i];
            // The others' collectives are long because they wait, which is the straggler's cost.
            if (waste.rule == RULE_EXPOSED_COMMUNICATION && waits.has_straggler &&
                place != waits.straggler)
                continue;
            TRY(add_waste(&causes, waste, facts->process, out));
        }
    }
    if (waits.has_straggler)
        TRY(add_straggler(trace, job, &waits, out));
    TRY(find_missing_collectives(trace, job, out));
    SORT(out, compare_findings);
    return NULL;
}

void append_evidence(struct text *out, const struct trace *trace, const struct finding *finding)
{
    text_append(out, names_text(trace->names, (name_id)finding->worst.evidence));
    if (finding->worst.rule == RULE_STRAGGLER || finding->worst.rule >= RULE_HANG ||
        (trace->processes.count == 1 && finding->gpus == 1))
        return;
    text_format(out, " That was on GPU %" PRId64 " of ", finding->worst.device);
    append_process_label(out, trace, finding->process);
    if (finding->gpus > 1)
        text_format(out, ", the worst of %zu GPUs that show it", finding->gpus);
    text_append_char(out, '.');
}
