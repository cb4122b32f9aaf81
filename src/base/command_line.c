#include "base/command_line.h"

#include "base/array.h"
#include "base/program.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#define MASK "***"
#define DIGITS "0123456789"
#define SMALL_LETTERS "abcdefghijklmnopqrstuvwxyz"
#define LETTERS SMALL_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define PLAIN_IN_SHELL LETTERS DIGITS "%+,-./:=@_"
#define SHELL_OPERATORS ";&|()<>\n"

enum {
    LONGEST_NAME = 64,
    LONGEST_SUBCOMMAND = 20,
    LONGEST_NUMBER = 15,   // A longer one is an account or a key, and no quantity.
    LONGEST_SHORT_FLAG = 4 // As "-xvf". A longer one may have its value attached.
};

// What the word before makes of the next.
enum place {
    PLACE_PROGRAM,
    PLACE_SUBCOMMAND,
    PLACE_MODULE,
    PLACE_SCRIPT_TEXT,
    PLACE_FLAG_VALUE,
    PLACE_SECRET,
    PLACE_OTHER,
};

struct masking {
    struct text *out;
    struct str vouched;
    enum place place;
    bool is_in_shell; // The last program was one.
};

static bool is_among(char character, const char *set)
{
    return character && strchr(set, character);
}

static bool consists_of(struct str text, const char *set, size_t longest)
{
    for (size_t i = 0; i < text.length; i++)
        if (!is_among(text.bytes[i], set))
            return false;
    return text.length > 0 && text.length <= longest;
}

static struct str skip(struct str text, size_t count)
{
    return (struct str){text.bytes + count, text.length - count};
}

static void append_quoted(struct text *text, struct str word, const char *plain)
{
    if (consists_of(word, plain, SIZE_MAX)) {
        text_append(text, word);
        return;
    }
    text_append_char(text, '\'');
    for (size_t i = 0; i < word.length; i++)
        text_append(text, word.bytes[i] == '\'' ? STR("'\\''") : (struct str){&word.bytes[i], 1});
    text_append_char(text, '\'');
}

void text_append_shell_word(struct text *text, struct str word)
{
    append_quoted(text, word, PLAIN_IN_SHELL);
}

// Its value is masked even if it is a number. By its ending, so that --max-tokens is none.
static bool names_a_secret(struct str name)
{
    static const char *const endings[] = {"token", "key",  "secret", "password",   "passwd",
                                          "pass",  "auth", "pin",    "credential", "credentials"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        size_t length = strlen(endings[i]);
        if (name.length >= length &&
            strncasecmp(name.bytes + name.length - length, endings[i], length) == 0)
            return true;
    }
    return false;
}

// As "3e-4", "0,1", "1:8" or "500M".
static bool is_numbers(struct str text)
{
    for (struct str number; str_next_item(&text, ',', &number);) {
        if (number.length > 1 && is_among(number.bytes[number.length - 1], "kKMGTsmh%"))
            number.length--;
        if (!consists_of(number, DIGITS "+-._:eE", LONGEST_NUMBER) ||
            consists_of(number, "+-._:eE", LONGEST_NUMBER))
            return false;
    }
    return true;
}

static bool is_boolean(struct str text)
{
    return str_has_item(STR("true True false False yes no on off none None null"), ' ', text);
}

static bool is_script(struct str text)
{
    return consists_of(text, LETTERS DIGITS "+-./_~", PATH_MAX) &&
           (str_ends_with(text, ".py") || str_ends_with(text, ".sh"));
}

static bool exists(struct str text)
{
    char path[PATH_MAX];
    return (size_t)snprintf(path, sizeof path, "%.*s", STR_ARGS(text)) < sizeof path &&
           access(path, F_OK) == 0;
}

static bool is_on_path(struct str text)
{
    char name[LONGEST_NAME + 1];
    snprintf(name, sizeof name, "%.*s", STR_ARGS(text));
    CLEANUP(text_deinit) struct text path = {0};
    return consists_of(text, SMALL_LETTERS DIGITS "+-._", LONGEST_NAME) &&
           program_find(name, NULL, &path);
}

static size_t length_of_home(struct str path)
{
    const char *homes[] = {getenv("HOME"), "/root"};
    for (size_t i = 0; i < COUNT_OF(homes); i++) {
        size_t length = homes[i] ? strlen(homes[i]) : 0;
        if (length > 1 && str_starts_with(path, homes[i]) &&
            (length == path.length || path.bytes[length] == '/'))
            return length;
    }
    // A trace may come from another user or machine.
    if (!str_starts_with(path, "/home/") && !str_starts_with(path, "/Users/"))
        return 0;
    struct str rest = skip(path, 1);
    struct str user = STR("");
    str_next_item(&rest, '/', &user);
    str_next_item(&rest, '/', &user);
    return user.length ? (size_t)(user.bytes + user.length - path.bytes) : 0;
}

static void append_path(struct text *out, struct str path)
{
    size_t home = length_of_home(path);
    if (home)
        text_append_char(out, '~');
    text_append(out, skip(path, home));
}

static bool is_vouched(const struct masking *masking, struct str text)
{
    struct str words = masking->vouched;
    for (struct str word; str_next_item(&words, ' ', &word);)
        if (str_equal(word, text) || str_equal(str_after(word, "="), text))
            return true;
    return false;
}

static void append_value(const struct masking *masking, struct str value)
{
    if (!value.length || is_numbers(value) || is_boolean(value) || is_script(value) ||
        is_vouched(masking, value) || exists(value))
        append_path(masking->out, value);
    else
        text_append(masking->out, STR(MASK));
}

// Returns false if the word is no NAME=value. Base64 ends in "=", and so has no value.
static bool append_assignment(const struct masking *masking, struct str word)
{
    struct str value = str_after(word, "=");
    if (!value.length || value.bytes[0] == '=')
        return false;
    struct str name = {word.bytes, word.length - value.length - 1};
    bool has_attached_value = name.length > LONGEST_SHORT_FLAG && name.bytes[0] == '-' &&
                              !consists_of(name, SMALL_LETTERS "-._", LONGEST_NAME) &&
                              name.bytes[1] != '-';
    if (!consists_of(name, LETTERS DIGITS "+-._", LONGEST_NAME) || has_attached_value)
        return false;
    text_format(masking->out, "%.*s=", STR_ARGS(name));
    if (names_a_secret(name))
        text_append(masking->out, STR(MASK));
    else
        append_value(masking, value);
    return true;
}

static enum place append_flag(const struct masking *masking, struct str word)
{
    bool is_long = str_starts_with(word, "--");
    if (!consists_of(word, LETTERS DIGITS "-._", is_long ? LONGEST_NAME : LONGEST_SHORT_FLAG)) {
        text_append(masking->out, (struct str){word.bytes, 2});
        append_value(masking, skip(word, 2));
        return names_a_secret(word) ? PLACE_SECRET : PLACE_FLAG_VALUE;
    }
    text_append(masking->out, word);
    if (str_is(word, "--"))
        return PLACE_OTHER;
    if (str_is(word, "-m"))
        return PLACE_MODULE;
    if (masking->is_in_shell && !is_long && str_ends_with(word, "c"))
        return PLACE_SCRIPT_TEXT;
    return names_a_secret(word) ? PLACE_SECRET : PLACE_FLAG_VALUE;
}

static bool is_program_word(enum place place, struct str word)
{
    if (place == PLACE_PROGRAM)
        return consists_of(word, LETTERS DIGITS "+-./:_~", PATH_MAX) && !str_contains(word, "://");
    return is_on_path(word); // Behind a launcher, such as srun or env.
}

static enum place append_program(struct masking *masking, struct str word)
{
    append_path(masking->out, word);
    struct str name = word;
    for (struct str rest = word; str_next_item(&rest, '/', &name);)
        ;
    masking->is_in_shell = str_has_item(STR("sh bash dash zsh ksh"), ' ', name);
    // What looks like a program there may be the flag's value.
    return masking->place == PLACE_FLAG_VALUE ? PLACE_OTHER : PLACE_SUBCOMMAND;
}

static enum place append_word(struct masking *masking, struct str word)
{
    enum place place = masking->place;
    if (place == PLACE_SECRET) {
        text_append(masking->out, STR(MASK));
        return PLACE_FLAG_VALUE;
    }
    if (append_assignment(masking, word))
        return place == PLACE_PROGRAM ? PLACE_PROGRAM : PLACE_OTHER;
    if (word.length > 1 && word.bytes[0] == '-' && !is_numbers(word))
        return append_flag(masking, word);
    if (is_program_word(place, word))
        return append_program(masking, word);
    if (place == PLACE_MODULE && consists_of(word, SMALL_LETTERS DIGITS "._", LONGEST_NAME)) {
        text_append(masking->out, word);
        return PLACE_OTHER;
    }
    if (place == PLACE_SUBCOMMAND && consists_of(word, SMALL_LETTERS "-_", LONGEST_SUBCOMMAND))
        text_append(masking->out, word);
    else
        append_value(masking, word);
    return PLACE_OTHER;
}

// Quotes stay in the word, which is then masked as any unknown text is.
static size_t length_of_shell_word(struct str script)
{
    char quote = 0;
    size_t length = 0;
    for (; length < script.length; length++) {
        char character = script.bytes[length];
        if (!quote && is_among(character, " \t" SHELL_OPERATORS))
            break;
        if (character == '\\' && quote != '\'' && length + 1 < script.length)
            length++;
        else if (character == quote)
            quote = 0;
        else if (!quote && is_among(character, "'\"`"))
            quote = character;
    }
    return length;
}

static void append_script(const struct masking *outer, struct str script)
{
    struct masking masking = {.out = outer->out, .vouched = outer->vouched, .place = PLACE_PROGRAM};
    while (script.length) {
        size_t length = 1;
        if (str_starts_with(script, "<<") || script.bytes[0] == '#') { // Free text follows.
            text_append(masking.out, STR(MASK));
            const char *end =
                script.bytes[0] == '#' ? memchr(script.bytes, '\n', script.length) : NULL;
            length = end ? (size_t)(end - script.bytes) : script.length;
        } else if (str_starts_with(script, "\\\n")) {
            length = 2;
        } else if (is_among(script.bytes[0], " \t" SHELL_OPERATORS)) {
            text_append_char(masking.out, script.bytes[0]);
            if (is_among(script.bytes[0], ";&|\n"))
                masking.place = PLACE_PROGRAM;
        } else {
            length = length_of_shell_word(script);
            masking.place = append_word(&masking, (struct str){script.bytes, length});
        }
        script = skip(script, length);
    }
}

void text_append_command(struct text *text, struct str words, struct command_style style)
{
    while (words.length && !words.bytes[words.length - 1])
        words.length--;
    CLEANUP(text_deinit) struct text shown = {0};
    struct masking masking = {.out = &shown, .vouched = style.vouched, .place = PLACE_PROGRAM};
    size_t count = 0;
    for (struct str word; str_next_item(&words, '\0', &word); count++) {
        if (count)
            text_append_char(text, ' ');
        if (style.shows_all) {
            text_append_shell_word(text, word);
            continue;
        }
        text_clear(&shown);
        // A process that gives itself a title makes one word of its command.
        bool is_title = !count && str_contains(word, " ") && !exists(word);
        if (masking.place == PLACE_SCRIPT_TEXT || is_title) {
            append_script(&masking, word);
            masking.place = PLACE_OTHER;
        } else {
            masking.place = append_word(&masking, word);
        }
        append_quoted(text, text_str(&shown), PLAIN_IN_SHELL "*~");
        text->failed |= shown.failed;
    }
}
