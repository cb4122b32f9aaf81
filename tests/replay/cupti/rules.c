// The gate in front of every CUPTI function: forbidden acts, planted failures and the job's table.
#include "internal.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_FAILURES = 64
};

static struct {
    char function[64];
    int result;
} failures[MAX_FAILURES];
static atomic_int failure_count;

static uint32_t version = STANDIN_MAJOR == 12 ? 22 : 130001;
static _Atomic enum phase phase;
static _Atomic uint64_t api_calls;
static bool forked;
static atomic_bool torn_down;
static _Thread_local bool is_tool;
static _Thread_local const void *last_caller;

void forbid(const char *format, ...)
{
    char text[256];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    dprintf(STDERR_FILENO, "stand-in CUPTI: forbidden: %s\n", text);
    _exit(EXIT_FORBIDDEN);
}

void refuse_forked_child(const char *function)
{
    if (forked)
        forbid("%s in a forked child", function);
}

static void tear_down(void)
{
    torn_down = true;
}

void add_exit_handler(atomic_flag *once)
{
    if (!atomic_flag_test_and_set(once))
        atexit(tear_down);
}

int admit_from(const char *function, const void *caller)
{
    refuse_forked_child(function);
    last_caller = caller;
    if (is_tool)
        return CUPTI_OK;
    if (torn_down && !acting_as_tool())
        forbid("%s after CUPTI's own exit handler", function);
    api_calls++;
    for (int i = failure_count; i-- > 0;) { // The newest entry wins.
        if (strcmp(failures[i].function, function) != 0)
            continue;
        while (failures[i].result == FAIL_BY_HANGING)
            pause();
        return failures[i].result;
    }
    return CUPTI_OK;
}

bool acting_as_tool(void)
{
    Dl_info library;
    return is_tool || (dladdr(last_caller, &library) && strstr(library.dli_fname, "/libtorch"));
}

enum phase current_phase(void)
{
    return phase;
}

uint64_t monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

int cuptiGetVersion(uint32_t *out)
{
    int result = admit(__func__);
    if (result)
        return result;
    if (!out)
        return CUPTI_INVALID_PARAMETER;
    *out = version;
    return CUPTI_OK;
}

int cuptiGetResultString(int code, const char **text)
{
    static const char *const names[] = {
        [CUPTI_OK] = "CUPTI_SUCCESS",
        [CUPTI_INVALID_PARAMETER] = "CUPTI_ERROR_INVALID_PARAMETER",
        [CUPTI_INVALID_OPERATION] = "CUPTI_ERROR_INVALID_OPERATION",
        [8] = "CUPTI_ERROR_OUT_OF_MEMORY",
        [CUPTI_MAX_LIMIT_REACHED] = "CUPTI_ERROR_MAX_LIMIT_REACHED",
        [CUPTI_NOT_COMPATIBLE] = "CUPTI_ERROR_NOT_COMPATIBLE",
        [CUPTI_NOT_INITIALIZED] = "CUPTI_ERROR_NOT_INITIALIZED",
        [CUPTI_INVALID_KIND] = "CUPTI_ERROR_INVALID_KIND",
        [27] = "CUPTI_ERROR_NOT_SUPPORTED",
        [35] = "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES",
        [CUPTI_MULTIPLE_SUBSCRIBERS] = "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED",
    };
    int result = admit(__func__);
    if (result)
        return result;
    if (!text || code < 0 || (size_t)code >= sizeof names / sizeof names[0] || !names[code])
        return CUPTI_INVALID_PARAMETER;
    *text = names[code];
    return CUPTI_OK;
}

// In the fake jobs, an executable graph begins with its id.
int cuptiGetGraphExecId(void *graph_exec, uint32_t *id)
{
    int result = admit(__func__);
    if (!result)
        *id = *(const uint32_t *)graph_exec;
    return result;
}

int cuptiFinalize(void)
{
    forbid("cuptiFinalize corrupts the heap of a live job");
}

static void note_fork(void)
{
    // A child forked before CUDA started may start it for itself.
    forked = phase != PHASE_BEFORE_CUDA;
}

__attribute__((constructor)) static void load(void)
{
    const char *other = STANDIN_MAJOR == 12 ? "libcupti.so.13" : "libcupti.so.12";
    if (dlopen(other, RTLD_LAZY | RTLD_NOLOAD))
        forbid("a second CUPTI was loaded beside %s", other);
    pthread_atfork(NULL, NULL, note_fork);
}

static void set_version(uint32_t value)
{
    version = value;
}

static void set_phase(enum phase value)
{
    phase = value;
    if (value == PHASE_RUNNING)
        activity_announce_devices();
}

static void fail(const char *function, int result)
{
    int index = failure_count;
    if (index == MAX_FAILURES)
        forbid("more than %d planted failures", MAX_FAILURES);
    snprintf(failures[index].function, sizeof failures[index].function, "%s", function);
    failures[index].result = result;
    failure_count = index + 1;
}

static void act_as_tool(bool tool)
{
    is_tool = tool;
}

static void state(struct standin_state *out)
{
    *out = (struct standin_state){.api_calls = api_calls};
    callbacks_state(out);
    activity_state(out);
    buffers_state(out);
}

__attribute__((visibility("default"))) const struct standin cupti_standin = {
    .set_version = set_version,
    .name_call = callbacks_name,
    .add_device = activity_add_device,
    .set_device_clock = buffers_set_clock,
    .set_phase = set_phase,
    .enter = callbacks_enter,
    .leave = callbacks_leave,
    .add_node = callbacks_add_node,
    .timestamp = activity_timestamp,
    .to_timestamp = activity_to_timestamp,
    .enabled = activity_enabled,
    .submit = activity_submit,
    .drop = buffers_drop,
    .keep = buffers_keep,
    .spoil = activity_spoil,
    .hand_over = buffers_hand_over,
    .fail = fail,
    .act_as_tool = act_as_tool,
    .state = state,
};
