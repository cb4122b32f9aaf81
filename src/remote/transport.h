// The user's own ssh or kubectl, running one command on the far side.
#pragma once
#include "base/array.h"
#include "base/text.h"

struct target {
    const char *name;      // HOST, USER@HOST or pod/NAME.
    const char *namespace; // These three are kubectl's, and may be NULL.
    const char *container;
    const char *context;
    ARRAY(const char *) ssh_words;
};

// Closing a zeroed one does nothing.
struct transport {
    int pid;
    int input; // Of the far command.
    int output;
    int errors;
    struct text said; // On standard error.
};

bool target_is_pod(const struct target *target);
MUST_CHECK struct error *check_target_name(const char *name);
// `far_words` end in NULL, and need no quoting.
MUST_CHECK struct error *transport_open(struct transport *transport, const struct target *target,
                                        const char *const *far_words);
void transport_listen(struct transport *transport); // Takes what it has said since.
void transport_close(struct transport *transport);
// Why it failed to connect, naming the hop.
RETURNS_ERROR struct error *transport_explain(struct transport *transport,
                                              const struct target *target);
// Whether trying again later could help.
bool transport_failure_may_pass(const struct transport *transport);
