// Records each run of Python's garbage collector as a range.
#pragma once

// The caller holds the GIL. Returns a new reference to a function for gc.callbacks, or NULL with an
// exception set.
void *collections_make_callback(void);
