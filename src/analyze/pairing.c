#include "analyze/pairing.h"

#include "model/thresholds.h"

#include <math.h>
#include <stdlib.h>

enum {
    OFFSETS_FROM = 4,     // The first ends of one stage,
    OFFSETS_TO = 32,      // against the first of the next, give the clocks' possible offsets.
    OFFSET_EVIDENCE = 256 // How many ends are compared to choose among those.
};

struct half {
    int64_t end;
    const struct collective *collective;
};
typedef ARRAY(struct half) half_list; // Those without a pair, by end.

struct pairing {
    half_list *stages;
    size_t count;
};

static void pairing_deinit(struct pairing *pairing)
{
    for (size_t i = 0; pairing->stages && i < pairing->count; i++)
        free(pairing->stages[i].items);
    free(pairing->stages);
}

static int compare_halves(const void *left, const void *right)
{
    const struct half *a = left, *b = right;
    return a->end != b->end ? COMPARE(a->end, b->end) : COMPARE(a->collective, b->collective);
}

static double distance(const struct half *half, double time)
{
    return fabs((double)half->end - time);
}

// The half from `first` on that ends nearest to `time`; the count if none is near enough.
static size_t nearest(const half_list *halves, size_t first, double time)
{
    size_t at = PARTITION_POINT(i, first, halves->count, (double)halves->items[i].end < time);
    if (at > first && (at == halves->count ||
                       distance(&halves->items[at - 1], time) < distance(&halves->items[at], time)))
        at--;
    return at < halves->count && distance(&halves->items[at], time) < HALVES_END_WITHIN
               ? at
               : halves->count;
}

static double fit_of_offset(const half_list *own, const half_list *next, double offset)
{
    double fit = 0;
    for (size_t i = 0, first = 0; i < own->count && i < OFFSET_EVIDENCE; i++) {
        double time = (double)own->items[i].end + offset;
        size_t at = nearest(next, first, time);
        if (at == next->count)
            continue;
        fit += 1 - distance(&next->items[at], time) / HALVES_END_WITHIN;
        first = at + 1;
    }
    return fit;
}

// A schedule repeats itself, so wrong offsets fit too. The clocks stand unless another fits better
// by a whole transfer.
static double clock_offset(const half_list *own, const half_list *next)
{
    double best = 0, to_beat = fit_of_offset(own, next, 0) + 1;
    for (size_t i = 0; i < own->count && i < OFFSETS_FROM; i++) {
        for (size_t j = 0; j < next->count && j < OFFSETS_TO; j++) {
            double offset = (double)next->items[j].end - (double)own->items[i].end;
            double fit = fit_of_offset(own, next, offset);
            if (fit > to_beat) {
                best = offset;
                to_beat = fit;
            }
        }
    }
    return best;
}

static void drop_paired(half_list *halves)
{
    size_t kept = 0;
    for (size_t i = 0; i < halves->count; i++)
        if (halves->items[i].collective)
            halves->items[kept++] = halves->items[i];
    halves->count = kept;
}

static struct error *pair_neighbours(struct pairing *pairing, size_t stage, size_t next_stage,
                                     transfer_pairs *out)
{
    half_list *own = &pairing->stages[stage], *next = &pairing->stages[next_stage];
    double offset = clock_offset(own, next);
    for (size_t i = 0, first = 0; i < own->count; i++) {
        size_t at = nearest(next, first, (double)own->items[i].end + offset);
        if (at == next->count)
            continue;
        TRY(ARRAY_PUSH(out, (struct transfer_pair){
                                .stages = {stage, next_stage},
                                .halves = {own->items[i].collective, next->items[at].collective}}));
        own->items[i].collective = next->items[at].collective = NULL;
        first = at + 1;
    }
    drop_paired(own);
    drop_paired(next);
    return NULL;
}

struct error *pair_transfers(const struct stage_transfers *stages, size_t count,
                             transfer_pairs *out)
{
    CLEANUP(pairing_deinit)
    struct pairing pairing = {.stages = calloc(count + 1, sizeof *pairing.stages), .count = count};
    if (!pairing.stages)
        return &error_no_memory;
    size_t total = 0;
    for (size_t stage = 0; stage < count; stage++) {
        for (size_t i = 0; i < stages[stage].count; i++) {
            const struct collective *it = &stages[stage].all[stages[stage].places[i]];
            TRY(ARRAY_PUSH(&pairing.stages[stage], (struct half){it->start + it->duration, it}));
        }
        SORT(&pairing.stages[stage], compare_halves);
        total += stages[stage].count;
    }
    bool is_chain = true;
    for (size_t stage = 0; is_chain && stage + 1 < count; stage++) {
        size_t before = out->count;
        TRY(pair_neighbours(&pairing, stage, stage + 1, out));
        is_chain = out->count > before;
    }
    // An interleaved schedule goes from the last stage back to the first.
    if (is_chain && count > 2 && (double)out->count * 2 < (double)total * PAIRED_SHARE)
        TRY(pair_neighbours(&pairing, 0, count - 1, out));
    if (!is_chain || (double)out->count * 2 < (double)total * PAIRED_SHARE)
        out->count = 0;
    return NULL;
}
