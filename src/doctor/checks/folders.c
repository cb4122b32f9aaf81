// Room, and a clock, to record with.
#include "base/file.h"
#include "doctor/checks/checks.h"
#include "session/size_cap.h"
#include "spool/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define MIB (1 << 20)
#define LITTLE_ROOM (256 * MIB)
#define VOLUME_FIX(variable)                                                                     \
    "Point " variable " at a volume. Pod: volumes: [{name: scratch, emptyDir: {}}]. Docker: -v " \
    "/scratch"

static double free_bytes(const struct statvfs *disk)
{
    return (double)disk->f_bavail * (double)disk->f_frsize;
}

void check_session_folder(const struct examination *exam)
{
    if (!exam->scratch) {
        tell(exam, CHECK_FAIL, VOLUME_FIX("WARPLINE_DIR"), "%s, so nothing can be recorded",
             exam->scratch_error);
        return;
    }
    CLEANUP(close_descriptor) int folder = open(exam->scratch, O_RDONLY | O_DIRECTORY);
    struct size_cap cap = default_size_cap(folder);
    bool is_small = cap.bytes < LITTLE_ROOM / 2;
    tell(exam, is_small ? CHECK_WARN : CHECK_OK, is_small ? VOLUME_FIX("WARPLINE_DIR") : "",
         "a session in %.*s may grow to %.0f MiB%s. A pod's own limits cannot be seen from here: "
         "keep --max-size below them",
         (int)(strrchr(exam->scratch, '/') - exam->scratch), exam->scratch, (double)cap.bytes / MIB,
         is_small ? ", which a busy job soon fills" : "");
}

void check_output_folder(const struct examination *exam)
{
    struct statvfs disk;
    tell_if_stuck(exam, CHECK_WARN, "Name another with -o", "the working folder does not answer");
    if (access(".", W_OK) != 0 || statvfs(".", &disk) != 0)
        tell(exam, CHECK_WARN, "Name another with -o",
             "a trace cannot be written to the working folder: %s", strerror(errno));
    else if (disk.f_blocks && free_bytes(&disk) < LITTLE_ROOM)
        tell(exam, CHECK_WARN, "Name another with -o",
             "the working folder has only %.0f MiB free, which a large trace may not fit",
             free_bytes(&disk) / MIB);
    else
        tell(exam, CHECK_OK, "", "the working folder has %.0f MiB free", free_bytes(&disk) / MIB);
}

static bool is_someone_elses(const char *temporary, const char *below)
{
    CLEANUP(text_deinit) struct text path = {0};
    text_format(&path, "%s/%s", temporary, below);
    return access(text_chars(&path), W_OK) != 0 && errno != ENOENT;
}

void check_temporary_folder(const struct examination *exam)
{
    const char *folder = *variable("TMPDIR") ? variable("TMPDIR") : "/tmp";
    struct statvfs disk;
    if (access(folder, W_OK) != 0 || statvfs(folder, &disk) != 0)
        tell(exam, CHECK_WARN, VOLUME_FIX("TMPDIR"), "%s cannot be written (%s), which breaks nsys",
             folder, strerror(errno));
    else if (disk.f_flag & ST_NOEXEC)
        tell(exam, CHECK_WARN, VOLUME_FIX("TMPDIR"),
             "%s is mounted noexec, which breaks nsys, but not the native engine", folder);
    else if (free_bytes(&disk) < LITTLE_ROOM)
        tell(exam, CHECK_WARN, VOLUME_FIX("TMPDIR"),
             "%s has only %.0f MiB free, and nsys stages its recording there", folder,
             free_bytes(&disk) / MIB);
    else if (is_someone_elses(folder, "nvidia") ||
             is_someone_elses(folder, "nvidia/nsight_systems"))
        tell(exam, CHECK_WARN, "Set TMPDIR to a folder of your own",
             "%s/nvidia belongs to another user, so nsys says \"Failed to create directory\"",
             folder);
    else
        tell(exam, CHECK_OK, "", "%s has %.0f MiB free", folder, free_bytes(&disk) / MIB);
}

void check_clock(const struct examination *exam)
{
    const char *source = peek("/sys/devices/system/clocksource/clocksource0/current_clocksource");
    if (strcmp(source, CYCLE_CLOCK_SOURCE) == 0)
        tell(exam, CHECK_OK, "", "the clock source is %s, so events are timed by the cycle counter",
             source);
    else if (strcmp(source, "hpet") == 0 || strcmp(source, "acpi_pm") == 0 ||
             strcmp(source, "xen") == 0)
        tell(exam, CHECK_WARN, "Boot the host with clocksource=tsc, if its counter is stable",
             "the clock source is %s, which makes every event cost a system call", source);
    else
        tell(exam, CHECK_OK, "", "the clock source is %s, so events are timed by clock_gettime",
             *source ? source : "unknown");
}
