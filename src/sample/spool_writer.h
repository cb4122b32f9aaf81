// Writes a stream of chunks from outside the job. Set `token` and `generation`, and zero the rest.
// Adding cannot fail visibly: what does not reach the spool is counted as dropped.
#pragma once
#include "base/map.h"
#include "base/str.h"
#include "sample/sampler.h"
#include "spool/chunk.h"

struct spool_writer {
    uint64_t token;
    uint32_t generation;
    uint32_t stream;
    uint32_t sequence;
    uint32_t stack_epoch;
    uint32_t thread; // The last announced in this chunk.
    ARRAY(uint64_t) pending;
    uint32_t written_words;
    uint64_t pending_events;
    uint64_t written_events; // In the whole stream.
    uint64_t events_before;
    int64_t opened_ns;
    bool failed;
    bool has_dropped;         // Set when records are lost, and left for the caller to clear.
    struct map names;         // From a text's hash to its reference in this chunk.
    struct map named_threads; // In this chunk.
};

void spool_writer_deinit(struct spool_writer *writer);
// Comes before each record and its names. It may begin a new chunk.
void spool_prepare(struct spool_writer *writer, const struct sampler_host *host);
uint32_t spool_name(struct spool_writer *writer, struct str text);
void spool_thread(struct spool_writer *writer, uint32_t thread, const char *name);
// Gives the thread that was last announced a better name than the kernel's.
void spool_name_thread(struct spool_writer *writer, struct str name);
void spool_add(struct spool_writer *writer, enum record_type type, uint32_t argument,
               const void *body, size_t size);
void spool_flush(struct spool_writer *writer, const struct sampler_host *host);

// Describes a process of the job, and gives its token.
uint64_t spool_add_observed_page(const struct sampler_host *host, int pid);
// Returns it mapped, or NULL.
struct process_page *spool_add_own_page(const struct sampler_host *host, uint64_t *token);
