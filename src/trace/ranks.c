#include "trace/ranks.h"

#include "base/order.h"

#include <inttypes.h>

enum {
    MOST_RUNS_NAMED = 12
};

static int compare_ranks(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

void settle_ranks(rank_list *ranks)
{
    SORT(ranks, compare_ranks);
    size_t kept = 0;
    for (size_t i = 0; i < ranks->count; i++)
        if (kept == 0 || ranks->items[kept - 1] != ranks->items[i])
            ranks->items[kept++] = ranks->items[i];
    ranks->count = kept;
}

bool has_rank(const rank_list *sorted, int64_t rank)
{
    size_t place = PARTITION_POINT(at, 0, sorted->count, sorted->items[at] < rank);
    return place < sorted->count && sorted->items[place] == rank;
}

void append_ranks(struct text *out, const rank_list *sorted)
{
    const int64_t *ranks = sorted->items;
    text_append(out, sorted->count == 1 ? STR("rank ") : STR("ranks "));
    for (size_t first = 0, end, runs = 0; first < sorted->count; first = end) {
        if (++runs > MOST_RUNS_NAMED) {
            text_format(out, " and %zu more", sorted->count - first);
            return;
        }
        for (end = first + 1; end < sorted->count && ranks[end] == ranks[end - 1] + 1;)
            end++;
        if (end - first == 2)
            end--;
        if (first > 0)
            text_append(out, end == sorted->count ? STR(" and ") : STR(", "));
        text_format(out, "%" PRId64, ranks[first]);
        if (end - first > 1)
            text_format(out, "-%" PRId64, ranks[end - 1]);
    }
}
