// Commands that make NVTX calls.
#include "../job/nvtx.h"
#include "command.h"

#include <string.h>

static void *domain;
static uint64_t range;

static void choose_domain(char **args)
{
    domain = strcmp(args[0], "default") == 0 ? NULL : nvtx_domain(args[0]);
}

static void push(char **args)
{
    nvtx_push(domain, args[0]);
}

static void pop(char **args)
{
    (void)args;
    nvtx_pop(domain);
}

static void mark(char **args)
{
    nvtx_mark(domain, args[0]);
}

static void range_start(char **args)
{
    range = nvtx_start(domain, args[0]);
}

static void range_end(char **args)
{
    (void)args;
    nvtx_end(domain, range);
}

const struct command nvtx_commands[] = {
    {"domain", 1, choose_domain},
    {"push", 1, push},
    {"pop", 0, pop},
    {"mark", 1, mark},
    {"range-start", 1, range_start},
    {"range-end", 0, range_end},
    {0},
};
