#include "base/command_line.h"

#include <ctype.h>
#include <strings.h>

void text_append_shell_word(struct text *text, struct str word)
{
    bool plain = word.length > 0;
    for (size_t i = 0; i < word.length && plain; i++)
        plain = isalnum((unsigned char)word.bytes[i]) || strchr("%+,-./:=@_", word.bytes[i]);
    if (plain) {
        text_append(text, word);
        return;
    }
    text_append_char(text, '\'');
    for (size_t i = 0; i < word.length; i++)
        text_append(text, word.bytes[i] == '\'' ? STR("'\\''") : (struct str){&word.bytes[i], 1});
    text_append_char(text, '\'');
}

// By its ending, so that --hf-token is one, and --max-tokens and --tokenizer are not.
static bool names_a_secret(struct str name)
{
    static const char *const endings[] = {"token",  "key",  "secret",     "password",
                                          "passwd", "auth", "credential", "credentials"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        size_t length = strlen(endings[i]);
        if (name.length >= length &&
            strncasecmp(name.bytes + name.length - length, endings[i], length) == 0)
            return true;
    }
    return false;
}

static bool names_a_variable(struct str name)
{
    for (size_t i = 0; i < name.length; i++)
        if (!isupper((unsigned char)name.bytes[i]) && !strchr("0123456789_", name.bytes[i]))
            return false;
    return name.length > 0;
}

static void append_without_url_secrets(struct text *out, struct str token)
{
    const char *end = token.bytes + token.length;
    const char *scheme_end = memmem(token.bytes, token.length, "://", 3);
    if (!scheme_end) {
        text_append(out, token);
        return;
    }
    const char *rest = scheme_end + 3;
    text_append(out, (struct str){token.bytes, (size_t)(rest - token.bytes)});
    const char *path = memchr(rest, '/', (size_t)(end - rest));
    const char *at = memchr(rest, '@', (size_t)((path ? path : end) - rest));
    if (at) {
        text_append(out, STR("***"));
        rest = at;
    }
    const char *query = memchr(rest, '?', (size_t)(end - rest));
    text_append(out, (struct str){rest, (size_t)((query ? query : end) - rest)});
    if (query)
        text_append(out, STR("?***"));
}

// Returns whether the next token is a secret.
static bool append_token(struct text *out, struct str token)
{
    const char *equals = memchr(token.bytes, '=', token.length);
    struct str name = {token.bytes, equals ? (size_t)(equals - token.bytes) : token.length};
    if (equals && !str_contains(name, "://") && (names_a_secret(name) || names_a_variable(name)))
        text_format(out, "%.*s=***", STR_ARGS(name));
    else
        append_without_url_secrets(out, token);
    return !equals && str_starts_with(token, "-") && names_a_secret(name);
}

void text_append_command(struct text *text, struct str words)
{
    while (words.length && !words.bytes[words.length - 1])
        words.length--;
    CLEANUP(text_deinit) struct text shown = {0};
    bool is_secret = false;
    size_t word_count = 0;
    for (struct str word; str_next_item(&words, '\0', &word);) {
        text_clear(&shown);
        // A word may be a whole script, as after `sh -c`.
        size_t token_count = 0;
        if (is_secret)
            word = STR("***");
        for (struct str token; str_next_item(&word, ' ', &token);) {
            if (token_count++)
                text_append_char(&shown, ' ');
            if (token.length)
                is_secret = append_token(&shown, is_secret ? STR("***") : token);
        }
        if (word_count++)
            text_append_char(text, ' ');
        text_append_shell_word(text, text_str(&shown));
    }
}
