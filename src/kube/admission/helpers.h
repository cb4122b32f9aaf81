// The two containers that a profiled pod gains: the copy step and the collector.
#pragma once
#include "kube/admission/config.h"

#define VOLUME_NAME "warpline"
#define TOKEN_VOLUME_NAME "warpline-token"
#define COPY_CONTAINER "warpline-copy"
#define COLLECT_CONTAINER "warpline-collect"

// `model` is a profiled container, whose user they take. `mounts` are the collector's, beside
// warpline's own. Returns an array of the two, or NULL without memory.
json_t *make_helper_containers(const struct config *config, json_t *spec, json_t *model,
                               json_t *mounts);
json_t *make_own_mount(void);
// A token of the pod's service account, for the collector alone. NULL if none is configured.
json_t *make_token_volume(const struct config *config);
// The kubelet expands $(NAME) in arguments and variables. This gives `prefix` and `text` as typed.
json_t *make_literal(const char *prefix, const char *text);
