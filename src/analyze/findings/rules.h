// The causes of lost time that warpline knows, and what to do about each.
#pragma once
#include <stdbool.h>
#include <stdint.h>

// Stored in summaries: add at the end.
enum rule {
    RULE_IDLE_GAP,
    RULE_LAUNCH_BOUND,
    RULE_SYNCHRONIZATION,
    RULE_PAGEABLE_COPY,
    RULE_ALLOCATION,
    RULE_EXPOSED_COMMUNICATION,
    RULE_STRAGGLER,
    RULE_WARM_UP,
    RULE_EXPOSED_COPY,
    // From here on they are incidents, which count however little they cost.
    RULE_THROTTLING,
    RULE_HANG,
    RULE_MISSING_COLLECTIVE,
    RULE_COUNT
};

struct rule_description {
    const char *key; // In JSON.
    const char *title;
    const char *advice;
};

extern const struct rule_description rules[RULE_COUNT];

// Whether a cost is worth the user's attention: a millisecond, and a twentieth of the time.
bool is_significant(int64_t cost, int64_t examined);
