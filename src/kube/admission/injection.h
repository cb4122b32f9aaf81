// The change to a pod. It only ever adds, and never touches a command or its arguments.
#pragma once
#include "kube/admission/config.h"

// Deinitialising a zeroed one does nothing.
struct injection {
    json_t *patch;    // JSON Patch operations. Empty if the pod was changed before.
    json_t *warnings; // Strings.
};

const char *pod_label(json_t *pod, const char *name); // "" if it has none.
// Changes `pod`, which may be a pod template, and notes the same change as a patch. After a
// failure the pod may be half changed, and is to be thrown away.
MUST_CHECK struct error *inject_pod(const struct config *base, json_t *pod,
                                    struct injection *injection);
void injection_deinit(struct injection *injection);
