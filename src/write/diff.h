// A diff, for people and for programs.
#pragma once
#include "analyze/diff.h"
#include "write/json.h"
#include "write/table_text.h"

// Shows at most `most_rows` changes.
MUST_CHECK struct error *write_diff_tables(const struct diff *diff, struct table_style style,
                                           size_t most_rows, FILE *stream);
// An object, under `key` if that is not NULL. `threshold` is INFINITY if there is none.
void write_diff_json(const struct diff *diff, double threshold, struct json *json, const char *key);
