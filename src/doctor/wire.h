// What a check's process writes to its pipe: a kind, a status digit, then the detail and the fix,
// each ending in NUL. A last WIRE_DONE says that it came to its end.
#pragma once

enum {
    WIRE_FINDING = 'F',
    WIRE_IF_STUCK = 'S',
    WIRE_DONE = 'D'
};
