// Files in the session's folder, mapped so that no store to them can raise a signal.
#pragma once
#include "spool/control.h"

// Creates the file, zeroed, allocated on disk and prefaulted, and charges it to the session's cap.
// On failure it returns NULL, and sets `why`. No descriptor stays open.
void *storage_create(const char *name, size_t size, enum drop *why);
// Frees the room of a file, unless someone else has deleted it.
void storage_delete(const char *name);
