// What is wrong with each process's GPU memory. It is kept in words, as incidents, since a summary
// has no room for the tensors.
#include "analyze/facts/parts.h"
#include "analyze/memory/explanation.h"

static struct error *add_incidents(const struct trace *trace, const struct memory_history *history,
                                   struct facts *facts)
{
    static const enum incident_kind kinds[] = {[FAULT_OUT_OF_MEMORY] = INCIDENT_OUT_OF_MEMORY,
                                               [FAULT_FRAGMENTATION] = INCIDENT_FRAGMENTATION,
                                               [FAULT_LEAK] = INCIDENT_MEMORY_LEAK};
    CLEANUP(explanation_deinit) struct explanation explanation = {0};
    TRY(explain_memory(trace, history, 0, &explanation));
    for (size_t i = 0; i < explanation.finding_count; i++) {
        const struct memory_finding *finding = &explanation.findings[i];
        name_id evidence, where;
        TRY(names_intern(trace->names, str_from(finding->evidence), &evidence));
        TRY(names_intern(trace->names, str_from(finding->where), &where));
        TRY(ARRAY_PUSH(&facts->incidents, (struct incident){.kind = kinds[finding->fault],
                                                            .start = finding->time,
                                                            .device = history->device,
                                                            .count = finding->bytes,
                                                            .remark = evidence,
                                                            .words = where}));
    }
    return NULL;
}

struct error *read_memory(const struct trace *trace, job_facts *job)
{
    CLEANUP(history_list_deinit) history_list histories = {0};
    struct error *err = load_histories(trace, &histories);
    // Impossible sizes do not spoil the findings about time. `warpline memory` names them.
    if (err)
        return error_ignore(err, ERROR_BAD_INPUT);
    for (size_t i = 0; i < histories.count; i++)
        for (size_t place = 0; place < job->count; place++)
            if (job->items[place].process == histories.items[i].process)
                TRY(add_incidents(trace, &histories.items[i], &job->items[place]));
    return NULL;
}
