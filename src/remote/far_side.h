// The far end: it serves one connection on standard input and output.
#pragma once

// `program` is warpline's own path. `bases` end in NULL: the folders that runs may live in.
void serve_far_side(const char *program, char *const *bases);
