// Ports of this machine's loopback that lead to ports of the far side's.
#pragma once
#include "remote/link.h"

enum {
    MOST_TUNNELS = 72
};

struct tunnels {
    size_t count;
    struct pollfd listeners[MOST_TUNNELS];
    int far_ports[MOST_TUNNELS];
    int last_channel;
};

// With `*local_port` 0, any free one, which it then gives.
MUST_CHECK struct error *tunnels_add(struct tunnels *tunnels, int *local_port, int far_port);
// Takes a connection from each listener that poll() found ready.
void tunnels_accept(struct tunnels *tunnels, struct link *link);
void tunnels_close(struct tunnels *tunnels);
