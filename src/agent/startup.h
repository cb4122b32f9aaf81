#pragma once
#include <stdbool.h>

// Every entry point calls this first. Returns whether the process has a session to record into.
bool agent_start(void);
// As pthread_atfork(). Returns whether it worked.
bool after_fork(void (*in_child)(void));
