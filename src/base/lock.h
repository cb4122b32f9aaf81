// flock() with a deadline.
#pragma once
#include "base/deadline.h"
#include "base/error.h"

#include <sys/file.h>

// `kind` is LOCK_SH or LOCK_EX. A file system that has no locks is used without them.
MUST_CHECK struct error *lock_file(int descriptor, int kind, struct deadline deadline);
