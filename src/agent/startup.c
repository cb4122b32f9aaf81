#include "agent/startup.h"

#include "agent/notes.h"
#include "agent/process.h"
#include "agent/thread.h"
#include "agent/trigger.h"

static bool started;

// The child makes its own page and chunks, when it first has something to record.
static void reset_after_fork(void)
{
    AS_GUEST;
    trigger_reset_after_fork();
    notes_reset_after_fork();
    threads_reset_after_fork();
    process_reset_after_fork();
}

static void start(void)
{
    if (!session_join())
        return;
    started = threads_init() && pthread_atfork(NULL, NULL, reset_after_fork) == 0;
    if (!started)
        session_report(EVERY_GENERATION, "nothing was recorded: no thread-specific key was left");
}

bool agent_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return started;
}
