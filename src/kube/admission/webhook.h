// The admission webhook's HTTPS server. It has one thread.
#pragma once
#include "kube/admission/config.h"

#define POD_ROUTE "/mutate"
#define NAMESPACE_ROUTE "/mutate/namespace" // The API server calls it for labelled namespaces.

struct webhook_options {
    const struct config *config;
    const char *host;
    int port; // 0 takes any.
    const char *certificate_path;
    const char *key_path;
    int64_t request_ns; // How long a client may take to send a request.
    int64_t drain_ns;   // How long it serves on after SIGTERM.
    PRINTF_LIKE(1) void (*say)(const char *format, ...);
};

// Returns after SIGTERM or SIGINT, once it has drained.
MUST_CHECK struct error *webhook_serve(const struct webhook_options *options);
