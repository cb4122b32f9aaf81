// Sets of ranks, as sorted lists.
#pragma once
#include "base/array.h"
#include "base/text.h"

typedef ARRAY(int64_t) rank_list;

void settle_ranks(rank_list *ranks); // Sorts them, and drops repeats.
bool has_rank(const rank_list *sorted, int64_t rank);
// "rank 3", "ranks 0-4, 6 and 7"
void append_ranks(struct text *out, const rank_list *sorted);
