// The command line that nsys gets: the user's flags as typed, and warpline's defaults.
#pragma once
#include "base/arena.h"
#include "cli/recording/options.h"
#include "session/nsys/call.h"

struct nsys_words {
    word_list list;
    struct arena arena;
};

void nsys_words_deinit(struct nsys_words *words);
// `command` is nsys's: profile, launch, start, stop, cancel or shutdown.
MUST_CHECK struct error *nsys_words_make(struct nsys_words *words, const char *command,
                                         const struct options *options,
                                         const struct session *session, bool is_new_session);
