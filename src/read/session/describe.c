#include "base/command_line.h"
#include "read/session/reading.h"

#include <inttypes.h>
#include <stdio.h>

static struct error *find_writers(const struct reading *reading, struct map *tokens)
{
    const struct session_folder *folder = reading->folder;
    uint32_t known_stream = 0;
    for (size_t i = 0; i < folder->chunks.count; i++) {
        struct chunk_name name = folder->chunks.items[i];
        if (name.generation < reading->first_generation ||
            name.generation > reading->last_generation || name.stream == known_stream)
            continue;
        uint64_t token = chunk_owner(folder, name);
        known_stream = token ? name.stream : 0;
        if (token)
            TRY(map_put(tokens, token, true));
    }
    return NULL;
}

static struct error *add_process(struct reading *reading, const struct spooled_process *spooled)
{
    const struct process_page *page = &spooled->page;
    struct trace *trace = reading->trace;
    CLEANUP(text_deinit) struct text command = {0};
    text_append_command(&command, (struct str){page->command, page->command_length});
    TRY(text_check(&command));
    struct process process = {page->pid, page->parent_pid, page->rank < 0 ? NO_RANK : page->rank};
    TRY(names_intern(trace->names, str_from(page->host), &process.host));
    TRY(names_intern(trace->names, str_from(page->name), &process.name));
    TRY(names_intern(trace->names, text_str(&command), &process.command));
    int64_t index;
    TRY(trace_add_process(trace, process, &index));
    if (page->cupti_version) {
        char version[16];
        snprintf(version, sizeof version, "%u", page->cupti_version);
        TRY(trace_set_property(trace, "cupti_version", str_from(version)));
    }
    if (page->driver_version[0])
        TRY(trace_set_property(trace, "driver_version", str_from(page->driver_version)));
    return map_put(&reading->process_by_token, spooled->token, (uint64_t)index);
}

struct error *describe_run(struct reading *reading)
{
    const struct session_folder *folder = reading->folder;
    const struct ledger *ledger = &folder->file->ledger;
    TRY(trace_set_property(reading->trace, "command", str_from(ledger->command)));
    TRY(trace_set_property(reading->trace, "recorder", STR("warpline " WARPLINE_VERSION)));
    TRY(trace_set_property(reading->trace, "trace", str_from(ledger->domains)));

    CLEANUP(map_deinit) struct map writers = {0};
    TRY(find_writers(reading, &writers));
    for (size_t i = 0; i < folder->processes.count; i++) {
        const struct spooled_process *process = &folder->processes.items[i];
        if (map_find(&writers, process->token) ||
            process->page.activated_generation >= reading->first_generation)
            TRY(add_process(reading, process));
        map_remove(&writers, process->token);
    }
    // Records are worth keeping even if their process's page is gone.
    for (size_t i = 0; i < writers.capacity; i++)
        if (writers.entries[i].used)
            TRY(add_process(reading,
                            &(struct spooled_process){writers.entries[i].key, {.rank = -1}}));
    return NULL;
}

static struct error *count_drops(struct reading *reading)
{
    const struct control_file *file = reading->folder->file;
    const enum loss losses[] = {
        [DROP_SIZE_CAP] = file->ledger.cap_is_free_space ? LOSS_NO_SPACE : LOSS_SIZE_CAP,
        [DROP_NO_SPACE] = LOSS_NO_SPACE,
        [DROP_FILE_SIZE_LIMIT] = LOSS_FILE_SIZE_LIMIT,
        [DROP_SPOOL_FAILED] = LOSS_SPOOL_FAILED,
        [DROP_REENTERED] = LOSS_REENTERED,
        [DROP_BY_CUPTI] = LOSS_CUPTI_DROPPED,
        [DROP_NAME_CUT] = LOSS_NAME_CUT,
    };
    uint64_t ends = 0;
    uint32_t captures = (reading->last_generation - reading->first_generation) / 2 + 1;
    for (uint32_t i = 0; i < captures && i < TALLY_COUNT; i++) {
        const struct tally *tally =
            &file->control.tallies[tally_index(reading->first_generation + 2 * i)];
        for (size_t drop = 0; drop < COUNT_OF(losses); drop++)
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
    CLEANUP(text_deinit) struct text unmatched = {0};
    if (counts.launches > counts.kernels)
        text_format(&unmatched, "%" PRIu64 " of its %" PRIu64 " launches have no kernel",
                    counts.launches - counts.kernels, counts.launches);
    if (page->activated_generation >= reading->first_generation &&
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
    struct str lines = str_from(folder->file->ledger.warnings);
    for (struct str line; str_next_item(&lines, '\n', &line);)
        if (line.length)
            TRY(trace_warn(trace, "%.*s", STR_ARGS(line)));
    for (size_t i = 0; i < folder->processes.count; i++) {
        const struct spooled_process *process = &folder->processes.items[i];
        const uint64_t *index = map_find(&reading->process_by_token, process->token);
        if (index)
            TRY(describe_gpu_loss(reading, &process->page, reading->launch_counts[*index]));
    }
    if (reading->uses_lost_string)
        TRY(trace_warn(trace, "some names read \"%s\": there was no room to record them",
                       names_text(trace->names, reading->lost_string).bytes));
    return NULL;
}
