#include "kube/admission/values.h"

#include "base/spelling.h"
#include "base/text.h"
#include "spool/pod.h"

#include <ctype.h>
#include <stdlib.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum {
    NAME_MATCH_LIMIT = 10000 // The subjects are containers' names, and all pods wait meanwhile.
};

struct error *check_pattern(const char *pattern)
{
    int code;
    size_t offset;
    pcre2_code *compiled =
        pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, 0, &code, &offset, NULL);
    if (compiled) {
        pcre2_code_free(compiled);
        // YAML reads "\b" as a backspace, and the pattern then never matches.
        return strchr(pattern, '\b') ? error_new("the pattern holds a backspace: between double "
                                                 "quotes, write \\\\b for a word boundary")
                                     : NULL;
    }
    PCRE2_UCHAR message[256];
    pcre2_get_error_message(code, message, sizeof message);
    return error_new("the pattern '%s' is wrong at character %zu: %s", pattern, offset, message);
}

bool pattern_matches(const char *pattern, const char *subject)
{
    int code;
    size_t offset;
    pcre2_code *compiled =
        pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, 0, &code, &offset, NULL);
    pcre2_match_data *data = pcre2_match_data_create(1, NULL);
    pcre2_match_context *context = pcre2_match_context_create(NULL);
    bool matches =
        compiled && data && context && pcre2_set_match_limit(context, NAME_MATCH_LIMIT) == 0 &&
        pcre2_match(compiled, (PCRE2_SPTR)subject, PCRE2_ZERO_TERMINATED, 0, 0, data, context) >= 0;
    pcre2_match_context_free(context);
    pcre2_match_data_free(data);
    pcre2_code_free(compiled);
    return matches;
}

struct error *split_words(const char *line, json_t *words)
{
    CLEANUP(text_deinit) struct text word = {0};
    for (const char *at = line; *(at += strspn(at, " \t\r\n")); text_clear(&word)) {
        char quote = 0;
        for (; *at && (quote || !isspace((unsigned char)*at) || *at == '\f' || *at == '\v'); at++) {
            if (*at == '\\' && quote != '\'' && at[1])
                text_append_char(&word, *++at);
            else if (quote ? *at == quote : *at == '\'' || *at == '"')
                quote = quote ? 0 : *at;
            else
                text_append_char(&word, *at);
        }
        if (quote)
            return error_new("a %c is not closed", quote);
        TRY(text_check(&word));
        if (json_array_append_new(words, json_string(text_chars(&word))))
            return &error_no_memory;
    }
    return NULL;
}

static struct error *check_placeholder(struct str name)
{
    size_t prefix = str_starts_with(name, POD_PLACEHOLDER_PREFIX) * strlen(POD_PLACEHOLDER_PREFIX);
    struct spelling spelling = {.typed = {name.bytes + prefix, name.length - prefix}};
    for (size_t i = 0; i < PLACEHOLDER_COUNT; i++) {
        if (str_is(spelling.typed, placeholder_name(i)))
            return NULL;
        spelling_offer(&spelling, placeholder_name(i));
    }
    return spelling_error(&spelling, "placeholder", "");
}

struct error *check_placeholders(const char *output)
{
    for (const char *at = output; *at; at++) {
        bool is_variable = *at == '%';
        if (is_variable && at[1] && strchr("%phn", at[1])) {
            at++;
            continue;
        }
        if (!is_variable && *at != '{')
            continue;
        at += is_variable + (is_variable && at[1] == 'q');
        const char *end = *at == '{' ? strchr(at, '}') : NULL;
        if (!end)
            return error_new("'%s' has an unknown or unclosed placeholder", output);
        if (!is_variable)
            TRY(check_placeholder((struct str){at + 1, (size_t)(end - at - 1)}));
        at = end;
    }
    return strlen(output) < POD_PATH_SIZE / 2 ? NULL : error_new("the output's path is too long");
}

struct error *parse_quantity(const char *text, double *out)
{
    static const struct {
        const char *suffix;
        double factor;
    } units[] = {{"", 1},     {"m", 1e-3},    {"k", 1e3},     {"M", 1e6},     {"G", 1e9},
                 {"T", 1e12}, {"Ki", 0x1p10}, {"Mi", 0x1p20}, {"Gi", 0x1p30}, {"Ti", 0x1p40}};
    char *end;
    double number = strtod(text, &end);
    bool is_plain =
        end > text && end == text + strspn(text, "0123456789.") && end - text < 7 + 6 * !*end;
    for (size_t i = 0; is_plain && i < COUNT_OF(units); i++) {
        *out = number * units[i].factor;
        if (strcmp(end, units[i].suffix) == 0)
            return NULL;
    }
    return error_new("'%s' is no quantity such as 500m, 256Mi or 2Gi", text);
}

bool is_dns_label(const char *text)
{
    size_t length = text ? strlen(text) : 0;
    return length && length < 64 && text[0] != '-' && text[length - 1] != '-' &&
           strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-") == length;
}
