// Values as people type them. Each failure is a usage error that shows the value; the caller
// adds the flag's name.
#pragma once
#include "base/error.h"
#include "base/str.h"

MUST_CHECK struct error *parse_boolean(struct str text, bool *out);
MUST_CHECK struct error *parse_integer(struct str text, int64_t least, int64_t most, int64_t *out);
// "1.5" is in seconds. The units are ns, us, ms, s, m and h.
MUST_CHECK struct error *parse_duration(struct str text, int64_t *ns);
// "4096" is in bytes. K, M, G and T, with or without "iB", count in 1024s; KB to TB in 1000s.
MUST_CHECK struct error *parse_size(struct str text, int64_t *bytes);
// `choices` ends in NULL.
MUST_CHECK struct error *parse_choice(struct str text, const char *const *choices, int *index);
