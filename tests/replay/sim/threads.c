// Commands that start threads.
#include "../job/gpu.h"
#include "../job/util.h"
#include "command.h"

#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    MAX_THREADS = 256
};

static pthread_t threads[MAX_THREADS];
static size_t thread_count;
static const char *kernel;
static uint64_t launches_each;
static _Atomic uint64_t pause_ns, begun, finished;
static atomic_bool stopping;
static sem_t entered;

static void *launch_kernels(void *unused)
{
    bool endless = launches_each == UINT64_MAX;
    for (uint64_t i = 0; endless ? !stopping : i < launches_each; i++) {
        begun++;
        gpu_launch(RUNTIME(cudaLaunchKernel), kernel);
        finished++;
        if (pause_ns)
            sleep_ns(pause_ns);
    }
    return unused;
}

static void start_threads(char **args)
{
    uint64_t count = number(args[0]);
    if (thread_count || count > MAX_THREADS)
        die("`threads` starts one group of at most %d at a time", MAX_THREADS);
    kernel = args[1];
    launches_each = number(args[2]);
    stopping = false;
    gpu_init();
    for (; thread_count < count; thread_count++)
        if (pthread_create(&threads[thread_count], NULL, launch_kernels, NULL) != 0)
            die("cannot start a thread");
}

static void pace(char **args)
{
    pause_ns = number(args[0]) * 1000;
}

static void launched(char **args)
{
    (void)args;
    uint64_t done = finished;
    reply("begun=%" PRIu64 " finished=%" PRIu64, (uint64_t)begun, done);
}

static void await_launches(char **args)
{
    if (!thread_count || launches_each != UINT64_MAX)
        die("`await` needs threads that launch forever");
    for (uint64_t goal = begun + number(args[0]); finished < goal;)
        sleep_ns(100000);
    launched(args);
}

static void join(char **args)
{
    stopping = true;
    while (thread_count > 0)
        pthread_join(threads[--thread_count], NULL);
    launched(args);
}

static void *never_return(void *unused)
{
    struct api_call call;
    gpu_enter(&call, RUNTIME(cudaStreamSynchronize), NULL);
    sem_post(&entered);
    for (;;)
        pause();
    return unused;
}

static void stuck_call(char **args)
{
    (void)args;
    pthread_t thread;
    gpu_init();
    sem_init(&entered, 0, 0);
    if (pthread_create(&thread, NULL, never_return, NULL) != 0)
        die("cannot start a thread");
    pthread_detach(thread);
    while (sem_wait(&entered) != 0)
        continue;
}

const struct command thread_commands[] = {
    {"threads", 3, start_threads},
    {"pace", 1, pace},
    {"launched", 0, launched},
    {"await", 1, await_launches},
    {"join", 0, join},
    {"stuck-call", 0, stuck_call},
    {0},
};
