#include "settings.h"

#include "../job/util.h"

#include <fnmatch.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    REMEMBERED_NAMES = 1024
};

static struct rule {
    const char *pattern;
    uint64_t ns;
} * rules;
static size_t rule_count;
static uint64_t memory_bytes = (uint64_t)16 << 30;
static FILE *log_file;

static void read_rules(char *list)
{
    for (char *item; (item = strsep(&list, ","));) {
        char *equals = strrchr(item, '=');
        if (!equals)
            die("STANDIN_KERNEL_NS takes PATTERN=NS,..., not `%s`", item);
        *equals = '\0';
        rules = grow(rules, rule_count, sizeof *rules);
        rules[rule_count++] = (struct rule){item, strtoull(equals + 1, NULL, 10)};
    }
}

static void open_log(const char *prefix)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s.%d", prefix, getpid());
    log_file = fopen(path, "we");
    if (!log_file)
        die("cannot write %s", path);
    setlinebuf(log_file); // A forked child must inherit no lines, and a killed job lose none.
}

static void read_environment(void)
{
    const char *times = getenv("STANDIN_KERNEL_NS");
    const char *memory = getenv("STANDIN_MEMORY_BYTES");
    const char *log_prefix = getenv("STANDIN_LOG");
    if (times)
        read_rules(need(strdup(times)));
    if (memory)
        memory_bytes = strtoull(memory, NULL, 10);
    if (log_prefix)
        open_log(log_prefix);
}

static void read_once(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_environment);
}

static const struct rule *find_rule(const char *name)
{
    for (size_t i = 0; i < rule_count; i++)
        if (fnmatch(rules[i].pattern, name, 0) == 0)
            return &rules[i];
    return NULL;
}

uint64_t settings_kernel_ns(const char *name, uint64_t usual_ns)
{
    // Matching a mangled name would cost more than the launch.
    static _Thread_local struct match {
        const char *name;
        const struct rule *rule;
    } matches[REMEMBERED_NAMES];
    read_once();
    if (!rule_count)
        return usual_ns;
    struct match *match = &matches[(uintptr_t)name / 8 % REMEMBERED_NAMES];
    if (match->name != name)
        *match = (struct match){name, find_rule(name)};
    return match->rule ? match->rule->ns : usual_ns;
}

uint64_t settings_memory_bytes(void)
{
    read_once();
    return memory_bytes;
}

FILE *settings_log(void)
{
    read_once();
    return log_file;
}
