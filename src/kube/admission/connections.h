// Bounds on the webhook's connections. libevent times only silence, which a client that sends a
// byte now and then never shows, and it accepts any number.
#pragma once
#include "base/deadline.h"

#include <event2/bufferevent.h>
#include <openssl/ssl.h>

enum {
    MOST_CONNECTIONS = 256,
    MOST_RECEIVED = 32 << 20 // In all unfinished requests together.
};

struct connection {
    struct bufferevent *events; // NULL while the place is free.
    int64_t waiting_since;      // For the rest of a request; 0 between requests.
    int64_t last_active;
    size_t received; // Of that request.
    struct connections *all;
};

struct connections {
    struct connection places[MOST_CONNECTIONS];
    uint64_t cut_count;
};

// If all places are taken, the connection that has been idle longest is closed.
struct bufferevent *connections_add(struct connections *connections, struct event_base *base,
                                    SSL_CTX *context);
void connection_note_request(struct bufferevent *events);
// Closes those that have taken longer than `limit_ns` over a request. Returns how many others are
// in the middle of one.
size_t connections_sweep(struct connections *connections, int64_t limit_ns);
