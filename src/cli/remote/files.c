// Brings the far side's outputs here.
#include "base/output_file.h"
#include "cli/message.h"
#include "cli/remote/visit.h"
#include "read/read.h"
#include "wpl/writer.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

static uint64_t identify(const struct download *download)
{
    return download->offer.hash ^ str_hash(text_str(&download->name));
}

// The file stays on the far side, and the rest go on.
static void leave_file(struct visit *visit, struct error *err)
{
    say("%s; `warpline remote %s fetch` tries again", err->message, visit->target.name);
    error_destroy(err);
    visit->has_failed = true;
    download_close(&visit->download);
    link_send_number(&visit->link, FRAME_WANT, 0, -1);
}

void take_offer(struct visit *visit, struct str body)
{
    struct download *download = &visit->download;
    download_close(download);
    struct error *err = download_open(download, visit->order->folder, body);
    if (err) {
        leave_file(visit, err);
        return;
    }
    for (size_t i = 0; i < visit->delivered.count; i++) {
        if (visit->delivered.items[i] != identify(download))
            continue;
        unlink(download->part_path.bytes); // Only our saying so was lost.
        download_close(download);
        link_send(&visit->link, FRAME_TAKEN, 0, NULL, 0);
        return;
    }
    if (download->received)
        say("resuming %s at %.1f MB", download->name.bytes, (double)download->received / 1e6);
    visit->told_ns = monotonic_ns();
    link_send_number(&visit->link, FRAME_WANT, 0, (int64_t)download->received);
}

static void show_progress(struct visit *visit)
{
    const struct download *download = &visit->download;
    bool is_live = isatty(STDERR_FILENO) && !visit->company;
    if (monotonic_ns() - visit->told_ns < (is_live ? SECONDS / 5 : 5 * SECONDS))
        return;
    visit->told_ns = monotonic_ns();
    double done = (double)download->received / 1e6;
    double whole = (double)download->offer.size / 1e6;
    if (is_live)
        fprintf(stderr, "warpline: %.1f of %.1f MB\r", done, whole);
    else
        say("%s: %.1f of %.1f MB", download->name.bytes, done, whole);
}

void take_file_data(struct visit *visit, struct str bytes)
{
    if (!visit->download.name.length)
        return;
    struct error *err = download_add(&visit->download, bytes);
    if (!err) {
        show_progress(visit);
        return;
    }
    // More of it is on its way, so this is no time to ask for another.
    say("%s; `warpline remote %s fetch` tries again", err->message, visit->target.name);
    error_destroy(err);
    visit->has_failed = visit->is_done = true;
    download_close(&visit->download);
}

// Rewrites a trace on this machine's clock, which is then common to all the hosts.
static struct error *align(const struct visit *visit, struct output_file *file)
{
    const char *part = visit->download.part_path.bytes;
    struct selection everything = selection_of_everything();
    CLEANUP(trace_deinit) struct trace trace = {0};
    struct wpl_writer *writer;
    TRY(output_file_open(file, part));
    TRY(trace_init(&trace, &everything));
    TRY(wpl_writer_create(file->descriptor, &trace, &writer));
    char offset[24];
    snprintf(offset, sizeof offset, "%" PRId64, visit->clock_offset_ns);
    struct error *err = read_trace(part, &trace);
    trace.origin_wall_ns =
        (int64_t)((uint64_t)trace.origin_wall_ns - (uint64_t)visit->clock_offset_ns);
    err = err ? err : trace_set_property(&trace, "clock_offset_ns", str_from(offset));
    err = err ? err : wpl_writer_finish(writer);
    wpl_writer_destroy(writer);
    return err;
}

static struct error *place(struct visit *visit, struct text *path)
{
    struct download *download = &visit->download;
    TRY(download_verify(download));
    CLEANUP(output_file_close) struct output_file aligned = {0};
    bool aligns = visit->company && str_ends_with(text_str(&download->name), ".wpl");
    if (aligns)
        TRY(align(visit, &aligned));
    TRY(download_place(download, aligns ? aligned.draft_path.bytes : download->part_path.bytes,
                       visit->order->folder, visit->company ? visit->company->tag : "",
                       visit->order->overwrite, path));
    if (aligns)
        unlink(download->part_path.bytes);
    return ARRAY_PUSH(&visit->delivered, identify(download));
}

void finish_file(struct visit *visit)
{
    if (!visit->download.name.length)
        return;
    CLEANUP(text_deinit) struct text path = {0};
    struct error *err = place(visit, &path);
    if (err) {
        leave_file(visit, err);
        return;
    }
    say("fetched %s from %s (%.1f MB, checksum verified)", path.bytes, visit->target.name,
        (double)visit->download.offer.size / 1e6);
    if (visit->request.flags & RUN_PRINTS_PATHS || visit->order->kind == ORDER_FETCH)
        dprintf(STDOUT_FILENO, "%s\n", path.bytes);
    download_close(&visit->download);
    link_send(&visit->link, FRAME_TAKEN, 0, NULL, 0);
}
