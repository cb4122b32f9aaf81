#include "analyze/words.h"

#include "trace/labels.h"

#include <stdio.h>

struct words in_words(double ns)
{
    CLEANUP(text_deinit) struct text text = {0};
    append_duration(&text, ns);
    struct words words;
    snprintf(words.text, sizeof words.text, "%s", text_chars(&text));
    return words;
}
