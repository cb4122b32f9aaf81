// All that a trace holds besides names and events, as records of numbers.
#pragma once
#include "trace/bytes.h"
#include "trace/trace.h"

// How much of a trace's metadata has been written. Zeroed, it stands for none.
struct metadata_progress {
    int64_t origin_wall_ns;
    size_t processes;
    size_t threads;
    size_t devices;
    size_t categories;
    size_t properties;
    size_t warnings;
};

// Appends what is new since `progress`. Other threads may be adding to the trace.
void metadata_encode_news(struct trace *trace, struct metadata_progress *progress,
                          struct text *out);
void metadata_encode_all(struct trace *trace, struct text *out);

// The file's name ids, in the trace that it is read into.
typedef ARRAY(name_id) name_translation;

MUST_CHECK struct error *metadata_decode(struct str records, const name_translation *names,
                                         struct trace *trace);
