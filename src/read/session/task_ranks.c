#include "read/session/task_ranks.h"

enum {
    NS_PER_MS = 1000000
};

static bool is_worker(const struct process_page *page)
{
    return page->kind == PAGE_JOB && page->has_tasks_rank && page->activated_generation;
}

static bool was_alive_at(const struct process_page *page, int64_t ns)
{
    return page->attached_ns <= ns &&
           (uint64_t)ns - (uint64_t)page->attached_ns < (uint64_t)page->lived_ms * NS_PER_MS;
}

// Programs that a task's script runs one after another are all the one rank.
static bool are_fellows(const struct process_page *a, const struct process_page *b)
{
    if (a->rank != b->rank || a->pid == b->pid)
        return false;
    if (a->local_rank_from_one && b->local_rank_from_one)
        return a->local_rank_from_one != b->local_rank_from_one;
    return a->parent_pid == b->parent_pid &&
           (was_alive_at(a, b->attached_ns) || was_alive_at(b, a->attached_ns));
}

static bool has_fellow(const struct session_folder *folder, const struct process_page *page)
{
    for (size_t i = 0; i < folder->processes.count; i++) {
        const struct process_page *other = &folder->processes.items[i].page;
        if (is_worker(other) && are_fellows(page, other))
            return true;
    }
    return false;
}

static bool is_in_task(const struct process_page *page, int32_t task)
{
    return page->has_tasks_rank && page->rank == task;
}

static void separate(struct session_folder *folder, int32_t task)
{
    int64_t workers = 0;
    for (size_t i = 0; i < folder->processes.count; i++) {
        const struct process_page *page = &folder->processes.items[i].page;
        if (is_in_task(page, task) && page->local_rank_from_one > workers)
            workers = page->local_rank_from_one;
    }
    for (size_t i = 0; i < folder->processes.count; i++) {
        struct process_page *page = &folder->processes.items[i].page;
        if (!is_in_task(page, task))
            continue;
        int64_t rank = task * workers + page->local_rank_from_one - 1;
        page->rank = page->local_rank_from_one && rank <= INT32_MAX ? (int32_t)rank : -1;
        page->has_tasks_rank = false;
    }
}

void separate_task_ranks(struct session_folder *folder)
{
    for (size_t i = 0; i < folder->processes.count; i++) {
        const struct process_page *page = &folder->processes.items[i].page;
        if (is_worker(page) && has_fellow(folder, page))
            separate(folder, page->rank);
    }
}
