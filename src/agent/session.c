#include "agent/session.h"

#include "agent/pod/own_session.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

static struct control no_session;
struct control *session = &no_session;
bool clock_counts_cycles;
_Thread_local bool this_thread_is_guest;
static char path[PATH_MAX - 64]; // Leaves room for a file's name.

// A job that replaces clock_gettime() is timed by its own clock.
static bool clock_is_libcs(void)
{
    Dl_info owner;
    void *function = dlsym(RTLD_DEFAULT, "clock_gettime");
    if (!function || !dladdr(function, &owner) || !owner.dli_fname)
        return false;
    return strstr(owner.dli_fname, "/libc.so") || strstr(owner.dli_fname, "/libc-2.") ||
           strstr(owner.dli_fname, "/ld-musl");
}

// Returns why the page cannot be used, or NULL.
static const char *map_control(int descriptor)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0 || status.st_size < (off_t)sizeof(struct control))
        return "its control file is cut off";
    struct control *control =
        mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (control == MAP_FAILED)
        return strerror(errno);
    if (control->magic != CONTROL_MAGIC || control->version != SPOOL_VERSION) {
        munmap(control, sizeof *control);
        return "another version of warpline made it";
    }
    clock_counts_cycles = control->settings.cycles_trusted && clock_is_libcs();
    session = control;
    return NULL;
}

static void join(void)
{
#ifdef WARPLINE_POD_AGENT
    const char *folder = pod_make_session();
#else
    const char *folder = getenv(SESSION_PATH_VARIABLE);
#endif
    if (!folder || strlen(folder) >= sizeof path)
        return;
    memcpy(path, folder, strlen(folder) + 1);
    char file[PATH_MAX];
    snprintf(file, sizeof file, "%s/" CONTROL_FILE, path);
    int descriptor = open(file, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (descriptor < 0 && errno == ENOENT) // This process has outlived its session.
        return;
    const char *failure = descriptor < 0 ? strerror(errno) : map_control(descriptor);
    if (descriptor >= 0)
        close(descriptor);
    // Without the control page there is no other place to say it.
    if (failure)
        dprintf(STDERR_FILENO,
                "warpline: process %d is not recorded: cannot join its session: %s\n",
                (int)getpid(), failure);
}

bool session_join(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, join);
    return session != &no_session;
}

const char *session_path(void)
{
    return path;
}

void session_count_drops(uint32_t generation, enum drop drop, uint64_t count)
{
    atomic_fetch_add_explicit(&session->tallies[tally_index(generation)].drops[drop], count,
                              memory_order_relaxed);
}

void session_report(uint32_t generation, const char *format, ...)
{
    char text[sizeof session->problems[0].text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    control_report(session, generation, text);
}
