#include "analyze/job/evening.h"

#include "base/median.h"
#include "model/thresholds.h"

#include <stdlib.h>

bool is_own_work(const struct job_graph *job, const struct account *row)
{
    if (!is_active_in_loop(row) || row->cause == CAUSE_KERNEL_GAP)
        return false;
    return causes[row->cause].category == (job->has_gpu ? CATEGORY_KERNEL : CATEGORY_HOST);
}

double own_work_in_step(const struct job_graph *job, size_t place)
{
    const struct job_process *process = &job->processes[place];
    double time = 0;
    for (size_t i = process->first_account; i < process->end_account; i++)
        if (is_own_work(job, job->accounts.items[i].row))
            time += (double)job->accounts.items[i].row->total;
    return process->takes_part ? time / process->steps : 0;
}

// A piece of a rank's work. Those of one stage, subject and turn correspond.
struct piece {
    int64_t stage;
    int64_t subject; // Or OF_COLLECTIVE.
    int64_t turn;    // Until turns are counted, when it ends.
    size_t place;
    uint32_t edge;
};
typedef ARRAY(struct piece) piece_list;
#define OF_COLLECTIVE (-1)

static int compare_by_time(const void *left, const void *right)
{
    const struct piece *a = left, *b = right;
    if (a->place != b->place)
        return COMPARE(a->place, b->place);
    return a->turn != b->turn ? COMPARE(a->turn, b->turn) : COMPARE(a->subject, b->subject);
}

static int compare_by_turn(const void *left, const void *right)
{
    const struct piece *a = left, *b = right;
    if (a->stage != b->stage)
        return COMPARE(a->stage, b->stage);
    if (a->subject != b->subject)
        return COMPARE(a->subject, b->subject);
    return a->turn != b->turn ? COMPARE(a->turn, b->turn) : COMPARE(a->place, b->place);
}

static bool overlaps_collectives(const struct job_graph *job)
{
    double hidden = 0, all = 0;
    for (size_t place = 0; place < job->facts->count; place++) {
        const collective_list *own = &job->facts->items[place].collectives;
        for (size_t i = 0; i < own->count; i++) {
            hidden += (double)own->items[i].hidden;
            all += (double)own->items[i].duration;
        }
    }
    return hidden > all * FINDING_SHARE;
}

static struct error *list_pieces(const struct job_graph *job, piece_list *out)
{
    for (size_t i = 0; i < job->graph.edges.count; i++) {
        const struct edge *edge = &job->graph.edges.items[i];
        const struct job_account *account = &job->accounts.items[edge->account];
        bool is_end = edge->type == EDGE_COLLECTIVE;
        if (is_end || (edge->scalable > 0 && is_own_work(job, account->row)))
            TRY(ARRAY_PUSH(out,
                           (struct piece){.stage = job->waits.ranks.items[account->place].stage,
                                          .subject = is_end ? OF_COLLECTIVE : account->row->subject,
                                          .turn = job->graph.measured.items[edge->to],
                                          .place = account->place,
                                          .edge = (uint32_t)i}));
    }
    SORT(out, compare_by_time);
    return NULL;
}

// Where ranks stop for their collectives, a turn is all that lies between two of them. Where they
// work on meanwhile, each piece is a turn. Ranks whose turns do not add up alike cannot be
// compared.
static struct error *count_turns(const struct job_graph *job, piece_list *pieces, bool *are_alike)
{
    bool is_by_piece = overlaps_collectives(job);
    CLEANUP(map_deinit) struct map turns_of_stage = {0};
    int64_t collectives = 0, works = 0;
    *are_alike = true;
    for (size_t i = 0; i < pieces->count; i++) {
        struct piece *piece = &pieces->items[i];
        if (piece->subject == OF_COLLECTIVE)
            piece->turn = collectives++;
        else
            piece->turn = is_by_piece ? works++ : collectives;
        if (i + 1 < pieces->count && piece[1].place == piece->place)
            continue;
        uint64_t turns = (uint64_t)collectives << 32 | (uint64_t)works;
        const uint64_t *known = map_find(&turns_of_stage, (uint64_t)piece->stage);
        *are_alike &= !known || *known == turns;
        TRY(map_put(&turns_of_stage, (uint64_t)piece->stage, turns));
        collectives = works = 0;
    }
    SORT(pieces, compare_by_turn);
    return NULL;
}

struct evening {
    struct job_graph *job;
    piece_list pieces;
    ARRAY(int64_t) sums; // Of one turn, for each rank.
    double usual;        // Over all turns of work: the median rank's time,
    double excess;       // and what the slowest took beyond that.
};

static void evening_deinit(struct evening *evening)
{
    free(evening->pieces.items);
    free(evening->sums.items);
}

// Work takes its median time. A collective takes its shortest: groups that wait for each other in
// ways that the trace does not show seem to move data for longer.
static struct error *even_turn(struct evening *evening, const struct piece *first,
                               const struct piece *end)
{
    struct job_graph *job = evening->job;
    evening->sums.count = 0;
    for (const struct piece *piece = first; piece < end; piece++) {
        if (piece == first || piece[-1].place != piece->place)
            TRY(ARRAY_PUSH(&evening->sums, 0));
        evening->sums.items[evening->sums.count - 1] += job->even_lengths[piece->edge];
    }
    const int64_t *sum = evening->sums.items;
    struct bounds bounds = bounds_of(sum, evening->sums.count);
    double even = (double)bounds.low;
    if (first->subject != OF_COLLECTIVE) {
        even = median_within(sum, evening->sums.count, bounds);
        evening->usual += even;
        evening->excess += (double)bounds.high - even;
    }
    for (const struct piece *piece = first; piece < end; piece++) {
        int64_t *length = &job->even_lengths[piece->edge];
        sum += piece > first && piece[-1].place != piece->place;
        if (!job->waits.ranks.items[piece->place].is_straggler)
            *length = whole_ns((double)*length * even / (double)*sum);
    }
    return NULL;
}

static struct error *even_turns(struct evening *evening, bool of_collectives)
{
    const struct piece *all = evening->pieces.items;
    for (size_t first = 0, end; first < evening->pieces.count; first = end) {
        for (end = first; end < evening->pieces.count && all[end].stage == all[first].stage &&
                          all[end].subject == all[first].subject &&
                          all[end].turn == all[first].turn;)
            end++;
        if ((all[first].subject == OF_COLLECTIVE) == of_collectives)
            TRY(even_turn(evening, all + first, all + end));
    }
    return NULL;
}

struct error *find_even_lengths(struct job_graph *job)
{
    CLEANUP(evening_deinit) struct evening evening = {.job = job};
    bool are_alike;
    TRY(list_pieces(job, &evening.pieces));
    TRY(count_turns(job, &evening.pieces, &are_alike));
    if (!are_alike)
        return NULL;
    job->even_lengths = calloc(job->graph.edges.count + 1, sizeof *job->even_lengths);
    if (!job->even_lengths)
        return &error_no_memory;
    for (size_t i = 0; i < job->graph.edges.count; i++)
        job->even_lengths[i] = job->graph.edges.items[i].scalable;
    TRY(even_turns(&evening, false));
    // Where the work is even, a long collective has another cause, such as its link.
    bool is_uneven =
        job->waits.stragglers.count == 0 || job->waits.stragglers.items->part != IN_LOOP;
    is_uneven &= evening.excess > evening.usual * UNEVEN_SHARE;
    return is_uneven ? even_turns(&evening, true) : NULL;
}
