// Commands that set up, disturb or inspect CUPTI, among them a second profiler in the process.
#include "../job/gpu.h"
#include "../job/util.h"
#include "command.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define CUPTI(function) ((__typeof__(&(function)))driver_cupti_symbol(#function))

enum {
    TOOL_BUFFER_SIZE = 1 << 20,
    FOREIGN_SIZE = 1 << 16,
    THROUGHPUT_NAMES = 64
};

// Those of PyTorch's profiler.
static const uint32_t tool_kinds[] = {KIND_MEMCPY,
                                      KIND_MEMSET,
                                      KIND_DRIVER,
                                      KIND_RUNTIME,
                                      KIND_KERNEL,
                                      KIND_OVERHEAD,
                                      KIND_EXTERNAL_CORRELATION};
static void *tool_handle;
static _Atomic uint64_t tool_kernels;
static uint8_t *foreign;
static union record foreign_record;

static const struct standin *loaded(void)
{
    if (!standin)
        die("this command needs the stand-in CUPTI");
    return standin;
}

static void choose(char **args)
{
    gpu_choose_cupti(strcmp(args[0], "none") == 0 ? GPU_NO_CUPTI : (int)number(args[0]));
}

static void fail(char **args)
{
    loaded();
    driver_cupti_symbol(args[0]);
    standin->fail(args[0], strcmp(args[1], "hang") == 0 ? FAIL_BY_HANGING : (int)number(args[1]));
}

static void drop(char **args)
{
    loaded()->drop(number(args[0]));
}

static void keep_buffers(char **args)
{
    loaded()->keep(strcmp(args[0], "used") == 0 ? KEEP_USED : KEEP_BLANK);
}

static void spoil(char **args)
{
    loaded()->spoil(number(args[0]), SPOIL_BOTH_MISSING);
}

static void skew(char **args)
{
    loaded()->spoil(number(args[1]),
                    strcmp(args[0], "end") == 0 ? SPOIL_END_LATE : SPOIL_BOTH_LATE);
}

static void state(char **args)
{
    (void)args;
    struct standin_state now;
    loaded()->state(&now);
    reply("subscribed=%d kinds=%" PRIu64 " callbacks=%" PRIu64 " buffers=%" PRIu64
          " forced=%" PRIu64 " calls=%" PRIu64,
          now.subscribed, now.kinds, now.callbacks, now.buffers_held, now.forced_flushes,
          now.api_calls);
}

static void ignore_call(void *user, uint32_t domain, uint32_t id, const void *data)
{
    (void)user;
    (void)domain;
    (void)id;
    (void)data;
}

// As far from nanoseconds as a cycle counter is.
static uint64_t tool_clock(void)
{
    return 3 * now_ns() + (UINT64_C(1) << 50);
}

// The page before the buffer is unreadable, so free() on it crashes.
static uint8_t *map_buffer(size_t size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    uint8_t *map =
        mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (map == MAP_FAILED || mprotect(map, page, PROT_NONE) != 0)
        die("cannot map a buffer");
    return map + page;
}

static void tool_request(uint8_t **buffer, size_t *size, size_t *max_records)
{
    *buffer = map_buffer(TOOL_BUFFER_SIZE);
    *size = TOOL_BUFFER_SIZE;
    *max_records = 0;
}

static void tool_complete(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    (void)context;
    (void)stream;
    if (size != TOOL_BUFFER_SIZE) // Like PyTorch's, it passes over a buffer that is not its own.
        return;
    for (void *record = NULL; CUPTI(cuptiActivityGetNextRecord)(buffer, used, &record) == CUPTI_OK;)
        tool_kernels += *(uint32_t *)record == KIND_KERNEL;
}

static void tool_subscribe(char **args)
{
    (void)args;
    loaded()->act_as_tool(true);
    reply("result=%d", CUPTI(cuptiSubscribe)(&tool_handle, ignore_call, NULL));
    standin->act_as_tool(false);
}

static void tool_unsubscribe(char **args)
{
    (void)args;
    loaded()->act_as_tool(true);
    reply("result=%d", CUPTI(cuptiUnsubscribe)(tool_handle));
    standin->act_as_tool(false);
}

static void tool_start(char **args)
{
    (void)args;
    loaded()->act_as_tool(true);
    CUPTI(cuptiActivityRegisterTimestampCallback)(tool_clock);
    CUPTI(cuptiActivityRegisterCallbacks)(tool_request, tool_complete);
    for (size_t i = 0; i < sizeof tool_kinds / sizeof tool_kinds[0]; i++)
        CUPTI(cuptiActivityEnable)(tool_kinds[i]);
    standin->act_as_tool(false);
}

static void tool_stop(char **args)
{
    (void)args;
    loaded()->act_as_tool(true);
    for (size_t i = 0; i < sizeof tool_kinds / sizeof tool_kinds[0]; i++)
        CUPTI(cuptiActivityDisable)(tool_kinds[i]);
    CUPTI(cuptiActivityFlushAll)(FLUSH_FORCED);
    standin->act_as_tool(false);
    reply("kernels=%" PRIu64, (uint64_t)atomic_exchange(&tool_kernels, 0));
}

static void check_foreign_buffer(void)
{
    if (msync(foreign, FOREIGN_SIZE, MS_ASYNC) == 0 &&
        memcmp(foreign, foreign_record.bytes, sizeof foreign_record) == 0)
        return;
    fputs("stand-in CUPTI: forbidden: another tool's buffer was unmapped or reused\n", stderr);
    _exit(EXIT_FORBIDDEN);
}

static void foreign_buffer(char **args)
{
    (void)args;
    loaded();
    if (foreign)
        die("`foreign-buffer` works once");
    foreign = map_buffer(FOREIGN_SIZE);
    size_t used = gpu_describe_kernel(&foreign_record, "foreign_kernel", UINT32_MAX);
    memcpy(foreign, foreign_record.bytes, sizeof foreign_record);
    reply("delivered=%d", standin->hand_over(foreign, FOREIGN_SIZE, used));
    check_foreign_buffer();
    atexit(check_foreign_buffer);
}

// Times only the consumer's two buffer callbacks.
static void throughput(char **args)
{
    static char names[THROUGHPUT_NAMES][96];
    uint64_t count = number(args[0]);
    gpu_init();
    if (!count || !loaded()->enabled(KIND_KERNEL))
        die("`throughput` needs a count, and a profiler that records kernels");
    for (int i = 0; i < THROUGHPUT_NAMES; i++)
        snprintf(names[i], sizeof names[i],
                 "_ZN9simulated29vectorized_elementwise_kernelILi%dEfEEviPKT0_PS1_", i);

    union record record;
    size_t size = gpu_describe_kernel(&record, NULL, 0);
    struct standin_state before;
    standin->state(&before);
    for (uint64_t i = 0; i < count; i++) {
        record.kernel.name = names[i % THROUGHPUT_NAMES];
        record.kernel.correlation++;
        record.kernel.start = record.kernel.end + 100;
        record.kernel.end = record.kernel.start + 1000 + i % 251;
        standin->submit(&record, size, WORK_DONE);
    }
    standin->act_as_tool(true);
    CUPTI(cuptiActivityFlushAll)(0);
    standin->act_as_tool(false);
    struct standin_state after;
    standin->state(&after);
    reply("ns_per_record=%.2f",
          (double)(after.buffer_callback_ns - before.buffer_callback_ns) / (double)count);
}

const struct command cupti_commands[] = {
    {"cupti", 1, choose},
    {"fail", 2, fail},
    {"drop", 1, drop},
    {"keep-buffers", 1, keep_buffers},
    {"spoil", 1, spoil},
    {"skew", 2, skew},
    {"state", 0, state},
    {"tool-subscribe", 0, tool_subscribe},
    {"tool-unsubscribe", 0, tool_unsubscribe},
    {"tool-start", 0, tool_start},
    {"tool-stop", 0, tool_stop},
    {"foreign-buffer", 0, foreign_buffer},
    {"throughput", 1, throughput},
    {0},
};
