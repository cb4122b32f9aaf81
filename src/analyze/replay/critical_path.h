// The chain of work and waits that decides how long each step takes, followed across ranks.
#pragma once
#include "analyze/replay/event_graph.h"

enum path_kind {
    PATH_KERNEL,
    PATH_COMMUNICATION,
    PATH_COPY,
    PATH_CALL,
    PATH_OPERATOR,
    PATH_LINE,
    PATH_RANGE,
    PATH_HOST, // Outside any operator or range, at no known line.
    PATH_WAIT,
    PATH_KIND_COUNT
};
extern const char *const path_kind_names[PATH_KIND_COUNT];

// A stretch of a critical path.
struct path_piece {
    const struct model *model; // Whose it is.
    const struct item *item;   // The work, call, operator or range; may be NULL.
    int64_t start;             // On that model's clock.
    int64_t duration;
    enum path_kind kind;
    name_id name;
    size_t step; // Counted over the paths.
};

typedef struct error *piece_visitor(void *context, const struct path_piece *piece);

// Walks the path of each step of the first rank, backwards. Its pieces add up to those steps.
MUST_CHECK struct error *walk_critical_paths(const struct event_graph *job, piece_visitor *visit,
                                             void *context);
