// The traces that a reading command was given.
#pragma once
#include "analyze/facts/facts.h"
#include "base/text.h"
#include "cli/reading/filter_flags.h"
#include "read/read.h"
#include "trace/trace.h"

struct input {
    const char *const *paths;
    size_t path_count;
    bool is_silent; // The caller deals with the trace's warnings.
    struct filter filter;
    const char *graph_capture; // Another trace, in which its graphs were captured. May be NULL.
    struct read_options options;
    uint64_t bytes_per_event; // The command's memory, at most; 0 for the usual.
};

void input_deinit(struct input *input);
MUST_CHECK struct error *input_from_arguments(const struct arguments *arguments, struct input *out);
// Initialises `trace`, reads it, says its warnings, and filters it.
MUST_CHECK struct error *input_load(const struct input *input, struct selection selection,
                                    struct trace *trace);
// The same, for a command that needs only those facts: each file's events go once it is read.
MUST_CHECK struct error *input_load_facts(const struct input *input, struct facts_request request,
                                          struct trace *trace, job_facts *out);
// As input_load(). Unless the job has over about `most_events`, it also checks the evidence, says
// how that is damaged, and adds this to the warnings. The check takes four times the memory of
// sums.
MUST_CHECK struct error *input_load_checked(const struct input *input, struct selection selection,
                                            uint64_t most_events, struct trace *trace);
// Reads into a trace that is initialised already, and says its warnings.
MUST_CHECK struct error *input_read(const struct input *input, struct trace *trace);
// The first path without its extensions, to name outputs after.
struct str input_stem(const struct input *input);
// What a page calls them: the first one's name without its folders, and how many more there are.
void append_input_title(struct text *out, const struct input *input);
