// Names are matched by whole words, so that "hadamard" holds no "adam". Words are parted by all
// that is not a letter, and by a capital, as in "FusedAdam". Case does not matter otherwise.
//
// A vocabulary is a list of terms in lower case, with spaces between them. A term may span words,
// as "layer_norm" does. Libraries join words without a mark, as in "sgemm", so a * at either end
// of a term lets the word go on there. A term that begins with ^ must begin the name.
#pragma once
#include "base/str.h"

bool has_term(struct str name, const char *vocabulary);
// Whether each word of the name is in one of two vocabularies of plain words, and some word is in
// the first: "load_data" is about data, and "data_parallel" is not.
bool is_made_of(struct str name, const char *telling, const char *fillers);
// Whether the name's last word is one of those.
bool ends_in_word(struct str name, const char *words);
