// Finds the valid word nearest to a misspelt one. Set `typed`, then offer each valid word.
#pragma once
#include "base/error.h"
#include "base/str.h"

struct spelling {
    struct str typed;
    const char *nearest; // NULL while no word offered is close enough to suggest.
    size_t distance;
};

void spelling_offer(struct spelling *spelling, const char *word);
// The usage error "unknown WHAT 'TYPED'; did you mean 'NEAREST'?", with `prefix` before both words.
RETURNS_ERROR struct error *spelling_error(const struct spelling *spelling, const char *what,
                                           const char *prefix);
