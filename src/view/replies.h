// The answers to the timeline's questions, as JSON. viewer/sources/served.js asks them.
#pragma once
#include "analyze/tracks/tracks.h"

#include <event2/keyvalq_struct.h>

// A parameter that is missing or out of range gives a usage error.
typedef struct error *reply_function(const struct tracks *tracks, const struct evkeyvalq *query,
                                     struct text *out);

// NULL if no question has that name.
reply_function *find_reply(struct str name);
