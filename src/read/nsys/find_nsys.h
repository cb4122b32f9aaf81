// Finds the user's own copy of NVIDIA's nsys.
#pragma once
#include "base/text.h"

// Looks on PATH, then in the usual install folders, newest release first. An `nsys` that is a link
// to warpline does not count. Where WARPLINE_NSYS is set, only the program that it names does.
bool find_nsys(struct text *path);
