// All that a cluster needs to run the webhook. deploy/helm holds the same as a chart.
#pragma once
#include "kube/admission/config.h"

struct manifest_options {
    const struct config *config;
    json_t *config_documents; // The configuration's file, or NULL.
    const char *name_space;
    const char *url; // Where the API server finds the webhook, or NULL for its Service.
};

// It holds a new certificate and its key.
MUST_CHECK struct error *write_manifest(const struct manifest_options *options, struct text *out);
