// Gives events their labels, and says what their names reveal. It remembers both, since demangling
// is slow and names repeat. Any thread may call at any time.
#pragma once
#include "model/kernel_kinds.h"
#include "trace/key_set.h"
#include "trace/labels.h"

#define COMPILATION_RANGE "pytorch compilation" // warpline's own, under --pytorch.

#include <pthread.h>

enum role {
    ROLE_NONE,
    ROLE_COMMUNICATION, // A kernel that talks to other ranks, or Gloo's range.
    ROLE_COPY,          // A copy or memset on the GPU.
    ROLE_WAIT,          // A call that waits for the GPU.
    ROLE_ALLOCATION,    // A call that allocates or frees outside a pool.
    ROLE_COMPILATION,   // A call or range that compiles or loads code, or makes a context.
    ROLE_LAUNCH,        // A call that launches a kernel.
    ROLE_GRAPH_LAUNCH,
    ROLE_CAPTURE,    // A call that begins or ends a stream capture.
    ROLE_BACKWARD,   // One of autograd's operators.
    ROLE_LOADING,    // A range or Python call in which PyTorch's DataLoader yields a batch.
    ROLE_COLLECTING, // Python's garbage collector.
};

struct label {
    name_id id;
    uint8_t role;        // enum role
    uint8_t kernel_kind; // Of a kernel; or what an operator says of its kernels.
    uint8_t phase;       // That a range marks.
    bool is_kind_given;  // By the user, so that no operator overrules it.
    bool is_operator;    // A range that stands for an operator, which has this name:
    name_id operator_name;
};

struct labeller {
    struct names *names;
    enum kernel_naming naming;
    pthread_mutex_t lock;
    struct key_set keys;
    ARRAY(struct label) labels;
};

void labeller_init(struct labeller *labeller, struct names *names, enum kernel_naming naming);
void labeller_deinit(struct labeller *labeller);
MUST_CHECK struct error *labeller_find(struct labeller *labeller, struct label_key key,
                                       struct label *out);
