#include "base/text.h"
#include "read/session/reading.h"

#include <inttypes.h>

static struct error *count_drops(struct reading *reading)
{
    const struct control_file *file = reading->folder->file;
    const enum loss losses[] = {
        [DROP_SIZE_CAP] = file->state.cap_is_free_space ? LOSS_NO_SPACE : LOSS_SIZE_CAP,
        [DROP_NO_SPACE] = LOSS_NO_SPACE,
        [DROP_FILE_SIZE_LIMIT] = LOSS_FILE_SIZE_LIMIT,
        [DROP_SPOOL_FAILED] = LOSS_SPOOL_FAILED,
        [DROP_REENTERED] = LOSS_REENTERED,
        [DROP_BY_CUPTI] = LOSS_CUPTI_DROPPED,
        [DROP_NAME_CUT] = LOSS_NAME_CUT,
        [DROP_CPU_SAMPLES] = LOSS_CPU_SAMPLES,
        [DROP_NOT_KEPT] = LOSS_NOT_KEPT,
        [DROP_UNTIMED] = LOSS_CUPTI_UNTIMED,
        [DROP_TORN_SAMPLES] = LOSS_TORN_SAMPLES,
    };
    uint64_t ends = 0;
    uint32_t captures = (reading->last_generation - reading->first_generation) / 2 + 1;
    for (uint32_t i = 0; i < captures && i < TALLY_COUNT; i++) {
        const struct tally *tally =
            &file->control.tallies[tally_index(reading->first_generation + 2 * i)];
        for (size_t drop = 0; drop < COUNT_OF(losses); drop++)
            if (drop != DROP_END)
                trace_count_loss(reading->trace, losses[drop], tally->drops[drop]);
        ends += tally->drops[DROP_END];
    }
    if (ends && trace_event_count(reading->trace, KIND(OPEN_RANGE) | KIND(OPEN_CALL)))
        return trace_warn(reading->trace, "ranges and calls shown as open may have ended while "
                                          "records were being dropped");
    return NULL;
}

static struct error *describe_gpu_loss(struct reading *reading, const struct process_page *page,
                                       struct launch_counts counts)
{
    bool is_going_on =
        has_live_control_thread(page) &&
        control_state(&reading->folder->file->control).generation == reading->last_generation;
    CLEANUP(text_deinit) struct text unmatched = {0};
    // Where old events are left out, or work goes on, launches and kernels need not match.
    if (counts.launches > counts.kernels && !reading->trace->losses[LOSS_NOT_KEPT] && !is_going_on)
        text_format(&unmatched, "%" PRIu64 " of its %" PRIu64 " launches have no kernel",
                    counts.launches - counts.kernels, counts.launches);
    if (page->activated_generation >= reading->first_generation && !is_going_on &&
        !has_drained(page, reading->last_generation))
        return trace_warn(
            reading->trace, "process %d (%s) %s, so its last GPU work may be missing%s%s",
            page->pid, page->name,
            has_live_control_thread(page) ? "had not answered yet"
                                          : "ended without flushing (as by a signal or _exit)",
            unmatched.length ? ": " : "", text_chars(&unmatched));
    if (!unmatched.length)
        return NULL;
    return trace_warn(reading->trace, "process %d (%s): %s in the trace%s", page->pid, page->name,
                      text_chars(&unmatched),
                      trace_dropped(reading->trace)
                          ? ""
                          : ". The device may refuse tracing, or another tool, such as "
                            "torch.profiler, may have taken CUPTI's buffers");
}

static struct error *describe_sampler_loss(struct reading *reading, const struct process_page *page)
{
    bool is_alive = has_live_control_thread(page);
    uint32_t generation = control_state(&reading->folder->file->control).generation;
    if (page->activated_generation < reading->first_generation ||
        has_drained(page, reading->last_generation) ||
        (is_alive && generation == reading->last_generation))
        return NULL;
    return trace_warn(reading->trace, "the %s %s, so its last samples are missing", page->name,
                      is_alive ? "did not answer" : "had ended");
}

// A rank may have several processes, such as a loader's, of which only one runs kernels.
static struct error *describe_idle_ranks(struct reading *reading)
{
    enum {
        MOST_NAMED = 8
    };
    struct trace *trace = reading->trace;
    CLEANUP(map_deinit) struct map seen = {0};
    for (size_t i = 0; i < trace->processes.count; i++)
        if (reading->launch_counts[i].has_kernels && trace->processes.items[i].rank != NO_RANK)
            TRY(map_put(&seen, (uint64_t)trace->processes.items[i].rank, true));
    if (!seen.count || reading->is_recycled)
        return NULL;
    CLEANUP(text_deinit) struct text ranks = {0};
    size_t count = 0;
    for (size_t i = 0; i < reading->folder->processes.count; i++) {
        const struct process_page *page = &reading->folder->processes.items[i].page;
        if (page->kind != PAGE_JOB || page->rank < 0 || map_find(&seen, (uint64_t)page->rank) ||
            page->activated_generation < reading->first_generation)
            continue;
        TRY(map_put(&seen, (uint64_t)page->rank, true));
        count++;
        if (count <= MOST_NAMED)
            text_format(&ranks, "%s%d", count > 1 ? ", " : "", page->rank);
    }
    if (!count)
        return NULL;
    return trace_warn(
        trace, "rank%s %s%s started CUDA but, unlike the others, ran no kernel in the capture",
        plural((int64_t)count), text_chars(&ranks), count > MOST_NAMED ? " and more" : "");
}

struct error *describe_losses(struct reading *reading)
{
    const struct session_folder *folder = reading->folder;
    struct trace *trace = reading->trace;
    TRY(count_drops(reading));
    for (size_t i = 0; i < PROBLEM_COUNT; i++) {
        const struct problem *problem = &folder->file->control.problems[i];
        if (problem_touches(problem, reading->first_generation, reading->last_generation))
            TRY(trace_warn(trace, "%s", problem->text));
    }
    if (folder->file->control.awaits_pytorch)
        TRY(trace_warn(trace,
                       "--pytorch recorded nothing: no process was seen to import PyTorch. If "
                       "one did, PYTHONPATH was replaced or Python ignored it (-I, -E, -S), "
                       "and the process used neither CUDA nor NVTX"));
    struct str lines = str_from(folder->file->state.warnings);
    for (struct str line; str_next_item(&lines, '\n', &line);)
        if (line.length)
            TRY(trace_warn(trace, "%.*s", STR_ARGS(line)));
    for (size_t i = 0; i < folder->processes.count; i++) {
        const struct spooled_process *process = &folder->processes.items[i];
        const uint64_t *index = map_find(&reading->process_by_token, process->token);
        if (process->page.kind == PAGE_SAMPLER)
            TRY(describe_sampler_loss(reading, &process->page));
        else if (index && process->page.kind == PAGE_JOB)
            TRY(describe_gpu_loss(reading, &process->page, reading->launch_counts[*index]));
    }
    TRY(describe_idle_ranks(reading));
    if (reading->uses_lost_string)
        TRY(trace_warn(trace, "some names read \"%s\": there was no room to record them",
                       names_text(trace->names, reading->lost_string).bytes));
    return NULL;
}
