// Two tracepoints that say what an NVTX push and pop say. event_cost.c includes it, and LTTng does
// so again and again.
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "lttng_ranges.h"

#if !defined(LTTNG_RANGES_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define LTTNG_RANGES_H
#include <lttng/tracepoint.h>

// clang-format off
LTTNG_UST_TRACEPOINT_EVENT(bench, push, LTTNG_UST_TP_ARGS(const char *, name),
                           LTTNG_UST_TP_FIELDS(lttng_ust_field_string(name, name)))
LTTNG_UST_TRACEPOINT_EVENT(bench, pop, LTTNG_UST_TP_ARGS(), LTTNG_UST_TP_FIELDS())
// clang-format on
#endif

#include <lttng/tracepoint-event.h>
