// Command lines as people read them.
//
// No list of the ways to spell a secret is complete, so a command is shown by what is known to be
// harmless: the program with its subcommand, module or script; the names of flags and variables;
// numbers and booleans; and paths that exist. All else becomes "***", and a home folder "~".
#pragma once
#include "base/text.h"

struct command_style {
    bool shows_all;
    // A command that was masked where it ran, so that its words need no second look. May be empty.
    struct str vouched;
};

// Appends `word` so that a POSIX shell would read it back as one word.
void text_append_shell_word(struct text *text, struct str word);
// Appends words that each end in NUL.
void text_append_command(struct text *text, struct str words, struct command_style style);
