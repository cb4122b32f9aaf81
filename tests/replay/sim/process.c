// Commands that pause or end the process.
#include "../job/util.h"
#include "command.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static void pid(char **args)
{
    (void)args;
    reply("pid=%d", getpid());
}

static void sleep_ms(char **args)
{
    uint64_t ms = number(args[0]);
    if (ms == UINT64_MAX)
        for (;;)
            pause();
    sleep_ns(ms * 1000000);
}

static void exit_with_handlers(char **args)
{
    exit((int)number(args[0]));
}

static void exit_at_once(char **args)
{
    _exit((int)number(args[0]));
}

static void signal_self(char **args)
{
    kill(getpid(), (int)number(args[0]));
}

const struct command process_commands[] = {
    {"pid", 0, pid},
    {"sleep", 1, sleep_ms},
    {"exit", 1, exit_with_handlers},
    {"_exit", 1, exit_at_once},
    {"kill", 1, signal_self},
    {0},
};
