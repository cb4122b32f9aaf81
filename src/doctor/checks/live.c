// Records a tiny job through the real command line, and counts what arrives.
#include "base/program.h"
#include "doctor/checks/checks.h"
#include "doctor/tiny_job.h"
#include "read/nsys/find_nsys.h"
#include "read/read.h"
#include "session/job/enlist.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define MORE_TIME_FIX "Give it longer: warpline doctor --timeout 60"

struct live_run {
    struct program_result result;
    struct trace trace;
    struct text messages; // Those of warpline and the job, on one line.
    bool has_trace;
};

static void live_run_deinit(struct live_run *run)
{
    program_result_deinit(&run->result);
    trace_deinit(&run->trace);
    text_deinit(&run->messages);
}

static void gather_messages(struct live_run *run)
{
    struct str lines = text_str(&run->result.errors);
    for (struct str line; str_next_item(&lines, '\n', &line);) {
        size_t prefix = str_starts_with(line, "warpline: ") ? strlen("warpline: ") : 0;
        if (!str_starts_with(line, "warpline: wrote"))
            text_format(&run->messages, "; %.*s", (int)(line.length - prefix), line.bytes + prefix);
    }
}

static struct error *record(const struct examination *exam, const char *engine, const char *work,
                            struct live_run *run)
{
    CLEANUP(free_pointer) char *binary = NULL;
    TRY(find_own_binary(&binary));
    if (chdir(exam->scratch) != 0)
        return error_new("cannot enter %s", exam->scratch);
    setenv("WARPLINE_DIR", exam->scratch, true);
    unsetenv("WARPLINE_LOG");
    char patience[48];
    snprintf(patience, sizeof patience, "--nsys-timeout=%" PRId64 "ms",
             deadline_left_ns(exam->deadline) * 2 / 3 / MILLISECONDS);
    const char *words[] = {binary,     "profile", "--engine", engine, patience, "-o",
                           exam->name, binary,    "tiny-job", work,   NULL};
    // The check's own deadline comes first, and the doctor then ends all that it started.
    TRY(program_run(words, (struct deadline){exam->deadline.at + SECONDS}, &run->result));
    gather_messages(run);
    char path[64];
    snprintf(path, sizeof path, "%s.%s", exam->name,
             strcmp(engine, "nsys") == 0 ? "nsys-rep" : "wpl");
    if (!exists(path))
        return NULL;
    setenv("TMPDIR", exam->scratch, true);
    TRY(trace_init(&run->trace, &(struct selection){0}));
    TRY(read_trace(path, &run->trace));
    run->has_trace = true;
    return NULL;
}

static void judge(const struct examination *exam, const char *engine, bool uses_gpu,
                  const char *fix)
{
    if (!exam->scratch) {
        tell(exam, CHECK_SKIP, "", "there is no folder to record in");
        return;
    }
    CLEANUP(live_run_deinit) struct live_run run = {0};
    struct error *err = record(exam, engine, uses_gpu ? "cuda" : "nvtx", &run);
    uint64_t count = run.trace.event_counts[uses_gpu ? EVENT_KERNEL : EVENT_NVTX_PUSHPOP];
    const char *what = uses_gpu ? "kernels" : "NVTX ranges";
    const char *messages = text_chars(&run.messages);
    if (err)
        tell(exam, CHECK_FAIL, fix, "the test failed: %s", err->message);
    else if (run.result.status == TINY_JOB_NO_GPU)
        tell(exam, CHECK_SKIP, "", "CUDA does not start, with or without a profiler");
    else if (!run.has_trace)
        tell(exam, CHECK_FAIL, fix, "the %s engine wrote no trace%s", engine, messages);
    else if (count != TINY_JOB_EVENTS || run.result.status)
        tell(exam, CHECK_FAIL, fix, "the %s engine recorded %" PRIu64 " of %d %s%s", engine, count,
             TINY_JOB_EVENTS, what, messages);
    else
        tell(exam, CHECK_OK, "", "the %s engine recorded all %d %s of a tiny job", engine,
             TINY_JOB_EVENTS, what);
    error_destroy(err);
}

void check_live_nvtx(const struct examination *exam)
{
    tell_if_stuck(exam, CHECK_WARN, MORE_TIME_FIX, "a tiny NVTX job did not end in time");
    judge(exam, "native", false, "Reinstall warpline, on a disk that is not mounted noexec");
}

void check_live_cuda(const struct examination *exam)
{
    CLEANUP(text_deinit) struct text libcuda = {0};
    tell_if_stuck(exam, CHECK_WARN, MORE_TIME_FIX, "a tiny CUDA job did not end in time");
    if (resolve_libcuda(&libcuda))
        judge(exam, "native", true, "See the lines above, and docs/troubleshooting.md");
    else
        tell(exam, CHECK_SKIP, "", "there is no GPU to test on");
}

void check_live_nsys(const struct examination *exam)
{
    CLEANUP(text_deinit) struct text path = {0};
    if (!find_nsys(&path)) {
        tell(exam, CHECK_SKIP, "", "no nsys is installed; the native engine needs none");
        return;
    }
    tell_if_stuck(exam, CHECK_WARN, MORE_TIME_FIX,
                  "%s did not finish a tiny job in time; it often needs longer", path.bytes);
    judge(exam, "nsys", resolve_libcuda(&path) && exists("/dev/nvidiactl"),
          "Use the native engine, or give nsys longer: warpline doctor --timeout 60");
}
