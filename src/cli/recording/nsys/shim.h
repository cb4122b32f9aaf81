// Standing in for nsys, for launchers that have that word built in.
#pragma once
#include "base/array.h"

#include <stdbool.h>

typedef ARRAY(char *) shim_words;

bool is_called_as_nsys(void);
// Puts nsys's defaults before the user's `words`, which override them. Both lists end in NULL.
MUST_CHECK struct error *add_nsys_defaults(const char *command, char **words, shim_words *all);
