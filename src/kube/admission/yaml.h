// YAML as Kubernetes reads it, to and from Jansson's values.
#pragma once
#include "base/text.h"

#include <jansson.h>

// Closing a zeroed one does nothing.
struct yaml_file {
    json_t *documents; // An array. Empty documents are left out.
    json_t *lines;
};

// Errors begin with the line.
MUST_CHECK struct error *yaml_file_parse(struct yaml_file *file, struct str content);
void yaml_file_close(struct yaml_file *file);
size_t yaml_member_line(const struct yaml_file *file, const json_t *object, const char *key);
size_t yaml_item_line(const struct yaml_file *file, const json_t *array, size_t index);

// What a scalar means when it has no quotes. NULL without memory.
json_t *yaml_plain_value(struct str text);
MUST_CHECK struct error *yaml_write(json_t *documents, struct text *out);
