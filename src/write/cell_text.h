// One title or cell as text, escaped for its format. Each function appends to `out`.
#pragma once
#include "write/table_text.h"

void append_title(struct text *out, const struct column *column, struct table_style style);
void append_cell(struct text *out, struct cell cell, enum unit unit, struct table_style style);
void append_escaped(struct text *out, struct str raw, enum table_format format);
// The characters in valid UTF-8.
size_t count_characters(struct str text);
