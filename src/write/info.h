// What a trace is of, and what it lacks. Both functions append to `out`.
#pragma once
#include "analyze/unended.h"
#include "base/text.h"

void write_info_text(const struct trace *trace, const unended_list *unended, struct text *out);
void write_info_json(const struct trace *trace, const unended_list *unended, struct text *out);
