// Checks of single values of the configuration.
#pragma once
#include "base/error.h"

#include <jansson.h>
#include <stdbool.h>

MUST_CHECK struct error *check_pattern(const char *pattern);
// False also if the match limit is reached.
bool pattern_matches(const char *pattern, const char *subject);
// Splits as a shell does, and expands nothing. Appends to the array `words`.
MUST_CHECK struct error *split_words(const char *line, json_t *words);
MUST_CHECK struct error *check_placeholders(const char *output);
// A Kubernetes quantity, such as 500m or 2Gi.
MUST_CHECK struct error *parse_quantity(const char *text, double *out);
bool is_dns_label(const char *text);
