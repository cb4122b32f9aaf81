// Gives events their labels, and says what their names reveal. It remembers both, since demangling
// is slow and names repeat. Set `names` and `naming`, and zero the rest. One thread at a time.
#pragma once
#include "trace/key_set.h"
#include "trace/labels.h"

enum role {
    ROLE_NONE,
    ROLE_COMMUNICATION, // A kernel of NCCL or RCCL.
    ROLE_COPY,          // A copy or memset on the GPU.
    ROLE_WAIT,          // A call that waits for the GPU.
    ROLE_ALLOCATION,    // A call that allocates or frees outside a pool.
    ROLE_COMPILATION,   // A call or range that compiles or loads code, or makes a context.
};

struct label {
    name_id id;
    enum role role;
};

struct labeller {
    struct names *names;
    enum kernel_naming naming;
    struct key_set keys;
    ARRAY(struct label) labels;
};

void labeller_deinit(struct labeller *labeller);
MUST_CHECK struct error *labeller_find(struct labeller *labeller, struct label_key key,
                                       struct label *out);

// Whether `text` holds one of `parts`, which ends in NULL.
bool contains_any(struct str text, const char *const *parts);
// Copies the letters of `text`, in lower case, as far as they fit.
struct str lower_letters(struct str text, char *buffer, size_t size);
