#include "cli/recording/nsys/words.h"

#include "cli/message.h"
#include "cli/recording/flag_tables.h"

#include <stdlib.h>

// Where warpline's defaults differ from nsys's.
static const struct {
    const char *commands;
    const char *name;
    const char *value;
} defaults[] = {
    {"profile launch", "trace", "cuda,nvtx"}, {"profile launch", "cuda-graph-trace", "node"},
    {"profile launch", "wait", "primary"},    {"profile start", "sample", "none"},
    {"profile start", "cpuctxsw", "none"},    {"profile shutdown", "kill", "none"},
};

static struct error *add_given(struct nsys_words *words, const struct given_flag *given)
{
    const struct flag *flag = given->flag;
    if (IS_ONE_OF(flag->name,
                  "ranks max-size cupti-takeover keep-last snapshot-on container-metrics "
                  "tensor-memory"))
        say("ignoring --%s, which the nsys engine lacks", flag->name);
    if (flag->id == FLAG_WARPLINE_ONLY ||
        IS_ONE_OF(flag->name, "session session-new output force-overwrite stats export"))
        return NULL;
    bool is_bare = given->word_count == 1 && !strchr(given->words[0], '=');
    if (flag->value == VALUE_BOOLEAN && is_bare)
        return nsys_words_add_flag(words, flag->name, given->value);
    if (flag->value == VALUE_OPTIONAL_WORD && is_bare)
        return nsys_words_add_flag(words, flag->name, "autograd-nvtx");
    return ARRAY_APPEND(&words->list, given->words, given->word_count);
}

struct error *make_nsys_words(const struct session_request *request, const char *command,
                              const struct session *session, bool is_new_session,
                              struct nsys_words *words)
{
    const struct arguments *arguments = request->context;
    TRY(ARRAY_PUSH(&words->list, command));
    TRY(nsys_words_add_name(words, is_new_session ? "session-new" : "session", session->name));
    if (IS_ONE_OF(command, "profile start") && session->state->nsys.output[0]) {
        TRY(nsys_words_add_name(words, "output", session->state->nsys.output));
        if (session->state->plan.overwrite)
            TRY(nsys_words_add_flag(words, "force-overwrite", "true"));
        if (request->nsys_exports)
            TRY(nsys_words_add_flag(words, "export", request->nsys_exports));
    }
    for (size_t i = 0; i < COUNT_OF(defaults); i++)
        if (IS_ONE_OF(command, defaults[i].commands) &&
            !arguments_value(arguments, defaults[i].name))
            TRY(nsys_words_add_flag(words, defaults[i].name, defaults[i].value));
    for (size_t i = 0; i < arguments->flags.count; i++)
        TRY(add_given(words, &arguments->flags.items[i]));
    return NULL;
}
