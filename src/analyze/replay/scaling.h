// What `whatif --scale` selects, and by how much it scales that.
#pragma once
#include "model/model.h"

struct scaling {
    const char *text; // As typed.
    enum {
        SCALES_CPU,
        SCALES_GPU,
        SCALES_KIND,
        SCALES_MODULE,
        SCALES_LAUNCHES,
    } what;
    struct str pattern;
    int kernel_kind;
    double factor;
};

// "cpu:data=0"
MUST_CHECK struct error *scaling_parse(const char *text, struct scaling *out);
bool module_matches(struct str pattern, struct str path); // A module is chosen with all in it.
bool item_matches(const struct model *model, struct str pattern, const struct item *item);
