// What the wrappers of the preload library share.
#pragma once
#include "agent/thread.h"

// The next definition of `name`, or NULL. It may be asked for before any constructor has run.
void *find_next(const char *name);
// Whether this is a child of vfork(), which shares its parent's memory and must record nothing.
bool is_vfork_child(void);
