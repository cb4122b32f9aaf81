// Where warpline itself is installed.
#pragma once
#include "base/text.h"

MUST_CHECK struct error *find_own_binary(char **path); // The caller frees the path.
// The path of one of warpline's libraries or folders, which lie in ../lib or beside the binary.
MUST_CHECK struct error *find_own_library(const char *name, struct text *path);
