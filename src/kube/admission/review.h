// The answer to an AdmissionReview. It always allows the pod.
#pragma once
#include "kube/admission/config.h"

enum verdict {
    VERDICT_INJECTED,
    VERDICT_SKIPPED,
    VERDICT_FAILED,
    VERDICT_COUNT
};

// Deinitialising a zeroed one does nothing.
struct review {
    enum verdict verdict;
    struct text line; // For the log.
    struct text reply;
};

extern const char *const verdict_names[VERDICT_COUNT];

// Fails only if `body` is no AdmissionReview, or memory runs out.
MUST_CHECK struct error *review_pod(const struct config *config, struct str body,
                                    bool namespace_is_labelled, struct review *review);
void review_deinit(struct review *review);
void text_append_base64(struct text *text, struct str bytes);
