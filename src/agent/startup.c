#include "agent/startup.h"

#include "agent/collectives.h"
#include "agent/control_thread.h"
#include "agent/notes.h"
#include "agent/process.h"
#include "agent/rank.h"
#include "agent/thread.h"
#include "agent/trigger.h"

#include <dlfcn.h>

static bool started;

// glibc's pthread_atfork() is a stub that needs a symbol which musl lacks, and a preloaded library
// must load into either.
bool around_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void))
{
    typedef void handler(void);
    int (*add)(handler *, handler *, handler *, void *) = dlsym(RTLD_DEFAULT, "__register_atfork");
    if (!add)
        add = dlsym(RTLD_DEFAULT, "pthread_atfork");
    dlerror();
    return add && add(before, in_parent, in_child, NULL) == 0;
}

bool after_fork(void (*in_child)(void))
{
    return around_fork(NULL, NULL, in_child);
}

// The child makes its own page and chunks, when it first has something to record.
static void reset_after_fork(void)
{
    AS_GUEST;
    control_thread_reset_after_fork();
    trigger_reset_after_fork();
    collectives_reset_after_fork();
    notes_reset_after_fork();
    threads_reset_after_fork();
    process_reset_after_fork();
}

static void start(void)
{
    if (!session_join())
        return;
    rank_init();
    started = threads_init() && around_fork(process_note_fork, NULL, reset_after_fork);
    if (!started)
        session_report(EVERY_GENERATION, "nothing was recorded: no thread-specific key was left");
}

bool agent_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return started;
}
