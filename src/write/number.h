// Numbers as nsys prints them.
#pragma once
#include "base/text.h"

void append_integer(struct text *out, int64_t value);
// Rounds the double's exact value to at most 9 decimals. Unlike in printf(), an exact tie goes up.
void append_rounded(struct text *out, double value, int decimals);
// `value` / 10^decimals, exactly.
void append_scaled(struct text *out, int64_t value, int decimals);
