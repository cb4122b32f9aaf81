// The part of a diff that still matches when the kernels' names do not, as on another GPU.
#include "analyze/diff.h"
#include "analyze/facts/facts.h"
#include "analyze/module_paths.h"
#include "trace/key_set.h"

enum {
    BY_KIND,
    BY_OPERATOR,
    BY_MODULE
};

struct comparison {
    struct diff *diff;
    struct names *names; // Of the old trace, which both sides' names are interned in.
    struct key_set *keys;
};

static struct error *add(struct comparison *comparison, int by, struct str text, size_t side,
                         const struct usage *usage)
{
    static const char *const kinds[] = {"kind", "operator", "module"};
    struct diff *diff = comparison->diff;
    name_id name;
    size_t place;
    if (text.length == 0)
        return NULL;
    TRY(names_intern(comparison->names, text, &name));
    TRY(key_set_add(comparison->keys, (int64_t[]){by, name}, &place));
    if (place == diff->origins.count)
        TRY(ARRAY_PUSH(
            &diff->origins,
            (struct change){.kind = kinds[by], .name = names_text(comparison->names, name)}));
    double steps = diff->is_per_step ? (double)diff->steps[side] : 1;
    diff->origins.items[place].totals[side] += (double)usage->time / steps;
    diff->origins.items[place].counts[side] += (double)usage->operations / steps;
    return NULL;
}

static struct error *add_usage(struct comparison *comparison, const struct trace *trace,
                               size_t side, const struct usage *usage)
{
    if ((uint64_t)usage->kind < KERNEL_COPY)
        TRY(add(comparison, BY_KIND, str_from(kernel_kind_names[usage->kind]), side, usage));
    TRY(add(comparison, BY_OPERATOR, names_text(trace->names, usage->operator_name), side, usage));
    struct str path = names_text(trace->names, usage->module);
    for (struct str module = {0}; next_module(path, &module);)
        TRY(add(comparison, BY_MODULE, module, side, usage));
    return NULL;
}

struct error *compare_origins(const struct trace traces[2], struct diff *diff)
{
    CLEANUP(key_set_deinit) struct key_set keys = {.width = 2};
    struct comparison comparison = {.diff = diff, .names = traces[OLD].names, .keys = &keys};
    bool has[2][3] = {0};
    for (size_t side = OLD; side <= NEW; side++) {
        CLEANUP(job_facts_deinit) job_facts job = {0};
        TRY(facts_gather(&traces[side], (struct facts_request){.wanted = FACTS_USAGE}, &job));
        for (size_t i = 0; i < job.count; i++)
            for (size_t j = 0; j < job.items[i].usages.count; j++)
                TRY(add_usage(&comparison, &traces[side], side, &job.items[i].usages.items[j]));
        for (size_t i = 0; i < diff->origins.count; i++)
            has[side][key_set_key(&keys, i)[0]] |= diff->origins.items[i].counts[side] > 0;
    }
    // What only one trace was recorded with has not come or gone.
    size_t kept = 0;
    for (size_t i = 0; i < diff->origins.count; i++)
        if (has[OLD][key_set_key(&keys, i)[0]] && has[NEW][key_set_key(&keys, i)[0]])
            diff->origins.items[kept++] = diff->origins.items[i];
    diff->origins.count = kept;
    return NULL;
}
