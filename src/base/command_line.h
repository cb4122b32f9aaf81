// Command lines as people read them.
#pragma once
#include "base/text.h"

// Appends `word` so that a POSIX shell would read it back as one word.
void text_append_shell_word(struct text *text, struct str word);
// Appends words that each end in NUL, quoted, with "***" for what may be a secret: the value of a
// variable, of a flag named like a key or password, and a URL's user and query.
void text_append_command(struct text *text, struct str words);
