// Gets this very warpline running on the far side.
#pragma once
#include "remote/transport.h"

struct deployment {
    const char *archives; // A folder of linux-ARCHITECTURE.run files. May be NULL.
    int interruptions;    // A descriptor that becomes readable when the user gives up.
    PRINTF_LIKE(1) void (*say)(const char *format, ...);
    bool may_pass; // Set on failure: trying again could help.
};

// Afterwards the transport carries frames.
MUST_CHECK struct error *connect_far_side(const struct target *target,
                                          struct deployment *deployment,
                                          struct transport *transport);
