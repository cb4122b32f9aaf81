#include "base/spelling.h"

#include <ctype.h>

enum {
    LONGEST_WORD = 64
};

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

// How many letters must be added, dropped, changed or swapped, ignoring case.
static size_t edit_distance(struct str a, struct str b)
{
    size_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (size_t i = 0; i <= a.length; i++) {
        for (size_t j = 0; j <= b.length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            bool differs =
                tolower((unsigned char)a.bytes[i - 1]) != tolower((unsigned char)b.bytes[j - 1]);
            cost[i][j] =
                least(cost[i - 1][j - 1] + differs, least(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a.bytes[i - 1] == b.bytes[j - 2] &&
                a.bytes[i - 2] == b.bytes[j - 1])
                cost[i][j] = least(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a.length][b.length];
}

void spelling_offer(struct spelling *spelling, const char *word)
{
    struct str typed = spelling->typed;
    struct str offered = str_from(word);
    if (typed.length == 0 || typed.length > LONGEST_WORD || offered.length > LONGEST_WORD)
        return;
    size_t distance = edit_distance(typed, offered);
    size_t tolerated = 1 + typed.length / 4;
    if (typed.length >= 3 && memmem(word, offered.length, typed.bytes, typed.length))
        distance = least(distance, tolerated);
    if (distance <= tolerated && (!spelling->nearest || distance < spelling->distance)) {
        spelling->nearest = word;
        spelling->distance = distance;
    }
}

struct error *spelling_error(const struct spelling *spelling, const char *what, const char *prefix)
{
    if (!spelling->nearest)
        return error_usage("unknown %s '%s%.*s'", what, prefix, STR_ARGS(spelling->typed));
    return error_usage("unknown %s '%s%.*s'; did you mean '%s%s'?", what, prefix,
                       STR_ARGS(spelling->typed), prefix, spelling->nearest);
}
