#include "analyze/replay/scaling.h"

#include "analyze/module_paths.h"
#include "base/parse.h"
#include "model/kernel_kinds.h"
#include "trace/patterns.h"

#include <stdlib.h>

#define LARGEST_FACTOR 1e6

struct error *scaling_parse(const char *text, struct scaling *out)
{
    static const char *const selectors[] = {"cpu", "gpu", "kind", "module", "launches", NULL};
    const char *equals = strrchr(text, '=');
    if (!equals)
        return error_usage("'%s' is not SELECTOR=FACTOR, such as cpu:data=0 or kind:gemm=0.5",
                           text);
    char *end;
    *out = (struct scaling){.text = text,
                            .pattern = {text, (size_t)(equals - text)},
                            .factor = strtod(equals + 1, &end)};
    if (end == equals + 1 || *end || !(out->factor >= 0 && out->factor <= LARGEST_FACTOR))
        return error_usage(
            "'%s' is not a factor from 0 to a million, such as 0.5 for twice as fast", equals + 1);
    struct str word = STR("");
    str_next_item(&out->pattern, ':', &word);
    int what;
    TRY(parse_choice(word, selectors, &what));
    out->what = what;
    if ((out->what == SCALES_LAUNCHES) != (out->pattern.length == 0))
        return error_usage(out->pattern.length ? "'%s': launches takes no pattern"
                                               : "'%s' needs a pattern after a colon",
                           text);
    return out->what == SCALES_KIND
               ? parse_choice(out->pattern, kernel_kind_names, &out->kernel_kind)
               : NULL;
}

bool module_matches(struct str pattern, struct str path)
{
    for (struct str module = {0}; next_module(path, &module);)
        if (name_matches(pattern, module))
            return true;
    return false;
}

bool item_matches(const struct model *model, struct str pattern, const struct item *item)
{
    struct str label = names_text(model->trace->names, item_label(model, item)),
               name = item_text(model, item, FIELD_NAME);
    if (KIND_BIT(item->kind) & RANGE_KINDS)
        return range_matches(pattern, item_text(model, item, FIELD_DOMAIN), name);
    return name_matches(pattern, label) || name_matches(pattern, name) ||
           (item->kind == EVENT_KERNEL && name_matches(pattern, base_name(label))) ||
           (item->role == ROLE_COPY &&
            name_matches(pattern, item->kind == EVENT_MEMCPY ? STR("Memcpy") : STR("Memset")));
}
