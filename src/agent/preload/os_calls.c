// Times the calls of libc that can block.
//
// They all take integers and pointers, at most six, and return one. So a single wrapper type
// passes the registers through whatever the true types are. Nothing is held across the call, so
// cancellation and longjmp() may leave through it.
#include "agent/preload/interpose.h"

typedef long os_function(long, long, long, long, long, long);

// clang-format off
#define OS_CALLS(X)                                                                               \
    X(read) X(write) X(pread) X(pwrite) X(pread64) X(pwrite64) X(readv) X(writev) X(preadv)       \
    X(pwritev) X(preadv64) X(pwritev64) X(preadv2) X(pwritev2) X(preadv64v2) X(pwritev64v2)       \
    X(sendfile) X(sendfile64) X(copy_file_range) X(open) X(open64) X(openat) X(openat64) X(fsync) \
    X(fdatasync) X(msync) X(flock) X(lockf) X(ioctl) X(fopen) X(fopen64) X(fread) X(fwrite)       \
    X(fgets) X(fflush) X(fclose)                                                                  \
    X(accept) X(accept4) X(connect) X(recv) X(recvfrom) X(recvmsg) X(recvmmsg) X(send) X(sendto)  \
    X(sendmsg) X(sendmmsg) X(getaddrinfo)                                                         \
    X(poll) X(ppoll) X(select) X(pselect) X(epoll_wait) X(epoll_pwait)                            \
    X(sleep) X(usleep) X(nanosleep) X(clock_nanosleep) X(pause) X(sigsuspend) X(sigwait)          \
    X(sigwaitinfo) X(sigtimedwait)                                                                \
    X(pthread_mutex_timedlock) X(pthread_mutex_clocklock) X(pthread_rwlock_rdlock)                \
    X(pthread_rwlock_wrlock) X(pthread_cond_wait) X(pthread_cond_timedwait)                       \
    X(pthread_cond_clockwait) X(pthread_barrier_wait) X(pthread_join)                             \
    X(sem_wait) X(sem_timedwait) X(sem_clockwait)                                                 \
    X(wait) X(waitpid) X(waitid) X(wait3) X(wait4) X(system)

// What _FORTIFY_SOURCE calls in place of the function that the programmer wrote.
#define CHECKED_OS_CALLS(X)                                                                       \
    X(read) X(pread) X(pread64) X(recv) X(recvfrom) X(poll) X(ppoll) X(fread) X(fgets)
// clang-format on

INLINE uint64_t read_ticks(void)
{
    return likely(clock_counts_cycles) ? clock_read_cycles() : (uint64_t)clock_read_ns();
}

INLINE bool is_wanted(uint32_t generation)
{
    return is_recording(generation) && session->settings.sources & SOURCE_OSRT &&
           !this_thread_is_guest;
}

__attribute__((noinline)) static void record(uint32_t generation, const char *name, uint64_t start,
                                             uint64_t end, long result)
{
    if (generation != session_generation() || is_vfork_child())
        return;
    struct thread_state *self = &this_thread;
    struct writer *writer = thread_enter(self, generation, false);
    if (!writer)
        return;
    uint32_t reference = 0;
    if (writer_ready(writer, generation, name, &reference)) {
        if ((int64_t)(end - writer->base_ticks) >= 1 << TICK_BITS)
            writer_restart_clock(writer);
        struct os_call_body body = {(int64_t)(end - writer->base_ticks), end - start, (int)result};
        writer_append(writer, record_head(RECORD_OS_CALL, 0, reference), &body, sizeof body);
    }
    thread_leave(self);
}

INLINE long timed(os_function *next, const char *name, long a, long b, long c, long d, long e,
                  long f)
{
    uint32_t generation = session_generation();
    if (!is_wanted(generation))
        return next(a, b, c, d, e, f);
    uint64_t start = read_ticks();
    long result = next(a, b, c, d, e, f);
    uint64_t end = read_ticks();
    const struct agent_settings *settings = &session->settings;
    if ((int64_t)(end - start) >=
        (clock_counts_cycles ? settings->os_threshold_cycles : settings->os_threshold_ns))
        record(generation, name, start, end, result);
    return result;
}

static long not_implemented(long a, long b, long c, long d, long e, long f)
{
    (void)a, (void)b, (void)c, (void)d, (void)e, (void)f;
    errno = ENOSYS;
    return -1;
}

SLOW_PATH static os_function *resolve(os_function **next, const char *symbol)
{
    os_function *found = find_next(symbol);
    __atomic_store_n(next, found ? found : not_implemented, __ATOMIC_RELAXED);
    return *next;
}

#define WRAP_AS(symbol, name)                                                                     \
    static os_function *next_##symbol;                                                            \
    EXPORTED os_function wrapped_##symbol __asm__(#symbol);                                       \
    long wrapped_##symbol(long a, long b, long c, long d, long e, long f)                         \
    {                                                                                             \
        os_function *next = __atomic_load_n(&next_##symbol, __ATOMIC_RELAXED);                    \
        return timed(likely(next) ? next : resolve(&next_##symbol, #symbol), name, a, b, c, d, e, \
                     f);                                                                          \
    }
#define WRAP(function) WRAP_AS(function, #function)
#define WRAP_CHECKED(function) WRAP_AS(__##function##_chk, #function)

OS_CALLS(WRAP)
CHECKED_OS_CALLS(WRAP_CHECKED)

static os_function *next_mutex_lock;

// A lock that is free reads no clock. An allocator's first lock, which dlsym() itself may take,
// needs no lookup either.
EXPORTED int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    os_function *next = __atomic_load_n(&next_mutex_lock, __ATOMIC_RELAXED);
    if (!next || is_wanted(session_generation())) {
        int result = pthread_mutex_trylock(mutex);
        if (likely(result != EBUSY))
            return result;
    }
    return (int)timed(next ? next : resolve(&next_mutex_lock, "pthread_mutex_lock"),
                      "pthread_mutex_lock", (long)mutex, 0, 0, 0, 0, 0);
}

// Now, since dlsym() is not safe in a signal handler, or after fork() in a threaded program.
__attribute__((constructor)) static void resolve_all(void)
{
#define RESOLVE(function) resolve(&next_##function, #function);
#define RESOLVE_CHECKED(function) resolve(&next___##function##_chk, "__" #function "_chk");
    OS_CALLS(RESOLVE)
    CHECKED_OS_CALLS(RESOLVE_CHECKED)
    resolve(&next_mutex_lock, "pthread_mutex_lock");
}
