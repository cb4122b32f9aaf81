#include "statistics/digests.h"

#include "trace/bytes.h"

static const struct grouping digested[] = {
    {.kinds = GPU_KINDS | RANGE_KINDS | KIND(CUDA_CALL) | KIND(OS_CALL),
     .measure = FIELD_DURATION,
     .naming = NAMING_MANGLED,
     .by = FIELDS(PROCESS),
     .events_only = true},
    {.kinds = KIND(MEMCPY) | KIND(MEMSET),
     .measure = FIELD_BYTES,
     .naming = NAMING_MANGLED,
     .by = FIELDS(PROCESS),
     .events_only = true},
};

union bits {
    double real;
    int64_t integer;
};

void digests_select(struct selection *selection)
{
    for (size_t i = 0; i < COUNT_OF(digested); i++)
        grouping_select(&digested[i], selection);
}

static struct error *intern_buckets(struct names *names, const struct distribution *distribution,
                                    name_id *out)
{
    CLEANUP(free_pointer) bucket_list buckets = {0};
    TRY(distribution_list_buckets(distribution, &buckets));
    CLEANUP(text_deinit) struct text bytes = {0};
    for (size_t i = 0; i < buckets.count; i++) {
        put_number(&bytes, buckets.items[i].index - (i ? buckets.items[i - 1].index : 0));
        put_number(&bytes, buckets.items[i].count);
    }
    TRY(text_check(&bytes));
    return names_intern(names, text_str(&bytes), out);
}

static struct error *store_digest(const struct group *group, const int64_t *key, enum field measure,
                                  struct batcher *out)
{
    const struct statistics measured = group_statistics(group), *statistics = &measured;
    name_id buckets;
    TRY(intern_buckets(out->trace->names, &group->distribution, &buckets));
    struct event row = {{
        [FIELD_PROCESS] = key[KEY_PROCESS],
        [FIELD_NAME] = key[KEY_LABEL],
        [FIELD_DIGEST_KIND] = key[KEY_KIND],
        [FIELD_DIGEST_MEASURE] = measure,
        [FIELD_DIGEST_BUCKETS] = buckets,
        [FIELD_DIGEST_COUNT] = statistics->count,
        [FIELD_DIGEST_TOTAL] = statistics->total,
        [FIELD_DIGEST_MIN] = statistics->min,
        [FIELD_DIGEST_MAX] = statistics->max,
        [FIELD_DIGEST_SQUARES] = (union bits){.real = statistics->squares}.integer,
        [FIELD_DIGEST_MEDIAN] = (union bits){.real = statistics->median}.integer,
        [FIELD_DIGEST_P99] = statistics->p99,
    }};
    return batcher_add(out, EVENT_SUMMARY_DIGEST, &row);
}

struct error *digest_events(const struct trace *trace, struct batcher *out)
{
    for (const struct grouping *grouping = digested; grouping < digested + COUNT_OF(digested);
         grouping++) {
        CLEANUP(groups_deinit) struct groups groups = {0};
        TRY(group_events(trace, grouping, &groups));
        for (size_t i = 0; i < groups.list.count; i++)
            TRY(store_digest(&groups.list.items[i], key_set_key(&groups.keys, i), grouping->measure,
                             out));
    }
    return NULL;
}

static struct error *load_digest(const struct trace *trace, const struct event *row,
                                 struct distribution *distribution)
{
    const int64_t *values = row->values;
    struct statistics digest = {
        .count = values[FIELD_DIGEST_COUNT],
        .total = values[FIELD_DIGEST_TOTAL],
        .min = values[FIELD_DIGEST_MIN],
        .max = values[FIELD_DIGEST_MAX],
        .squares = (union bits){.integer = values[FIELD_DIGEST_SQUARES]}.real,
        .median = (union bits){.integer = values[FIELD_DIGEST_MEDIAN]}.real,
        .p99 = values[FIELD_DIGEST_P99],
    };
    TRY(distribution_add_digest(distribution, &digest));
    struct bucket bucket = {0};
    for (struct cursor cursor = {.rest = names_text(trace->names,
                                                    (name_id)values[FIELD_DIGEST_BUCKETS])};
         cursor.rest.length > 0;) {
        bucket.index += take_number(&cursor);
        bucket.count = take_number(&cursor);
        TRY(ARRAY_PUSH(&distribution->digests->buckets, bucket));
    }
    return NULL;
}

struct error *group_digests(const struct trace *trace, const struct grouping *grouping,
                            struct labeller *labeller, struct groups *groups)
{
    if (grouping->events_only || grouping->by & ~FIELDS(PROCESS))
        return NULL;
    FOR_EACH_EVENT(batch, row, trace, EVENT_SUMMARY_DIGEST) {
        uint64_t kind = (uint64_t)batch_value(batch, FIELD_DIGEST_KIND, row);
        if (kind >= EVENT_KIND_COUNT || !(grouping->kinds >> kind & 1) ||
            batch_value(batch, FIELD_DIGEST_MEASURE, row) != grouping->measure)
            continue;
        struct event stored;
        batch_read_event(batch, row, &stored);
        // A kernel's name is kept as recorded, so that it can be given in any form.
        struct label label = {.id = (name_id)stored.values[FIELD_NAME]};
        if (kind == EVENT_KERNEL)
            TRY(labeller_find(labeller, (struct label_key){.kind = EVENT_KERNEL, .name = label.id},
                              &label));
        int64_t key[KEY_COLUMNS] = {label.id, (int64_t)kind,
                                    grouping->by ? stored.values[FIELD_PROCESS] : 0};
        struct group *group;
        TRY(groups_find(groups, key, &group));
        TRY(load_digest(trace, &stored, &group->distribution));
    }
    return NULL;
}
