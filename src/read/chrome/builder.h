// Makes a trace of a Chrome trace's events and top-level values, given in the file's order.
// One thread at a time may use it.
#pragma once
#include "read/chrome/event.h"

struct builder;

MUST_CHECK struct error *builder_create(struct trace *trace, struct builder **out);
void builder_destroy(struct builder *builder); // Accepts NULL.
MUST_CHECK struct error *builder_add_events(struct builder *builder,
                                            const struct chrome_events *events);
MUST_CHECK struct error *builder_add_header(struct builder *builder, struct str key,
                                            struct json_value value);
// Time 0 becomes the start of the earliest event, so only now does a sink get its batches.
MUST_CHECK struct error *builder_finish(struct builder *builder);
