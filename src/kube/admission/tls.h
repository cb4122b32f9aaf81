// The webhook's certificate: making one, and following the files as they are replaced.
#pragma once
#include "base/text.h"

#include <openssl/ssl.h>

// Deinitialising a zeroed one does nothing.
struct tls_identity {
    const char *certificate_path;
    const char *key_path;
    SSL_CTX *context;
    uint64_t files_hash; // Of the last attempt.
};

// Loads the files if they have changed. After a failure the old certificate is still in use.
MUST_CHECK struct error *tls_identity_refresh(struct tls_identity *identity, bool *is_new);
void tls_identity_deinit(struct tls_identity *identity);
// A self-signed certificate for a host's name or address, and its key, as PEM.
MUST_CHECK struct error *make_certificate(const char *host, struct text *certificate,
                                          struct text *key);
