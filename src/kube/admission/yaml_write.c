#include "kube/admission/yaml.h"

#include <yaml.h>

static int append_output(void *out, unsigned char *bytes, size_t size)
{
    text_append(out, (struct str){(const char *)bytes, size});
    return 1;
}

static bool emit_scalar(yaml_emitter_t *emitter, struct str text, yaml_scalar_style_t style)
{
    yaml_event_t event;
    return yaml_scalar_event_initialize(&event, NULL, NULL, (const yaml_char_t *)text.bytes,
                                        (int)text.length, 1, 1, style) &&
           yaml_emitter_emit(emitter, &event);
}

// Readers differ on what is a number or a date, so whatever begins like one is quoted.
static bool emit_text(yaml_emitter_t *emitter, struct str text)
{
    json_auto_t *if_plain = yaml_plain_value(text);
    bool needs_quotes = !json_is_string(if_plain) || strchr("0123456789.+=<", text.bytes[0]);
    return emit_scalar(emitter, text,
                       str_contains(text, "\n") ? YAML_LITERAL_SCALAR_STYLE
                       : needs_quotes           ? YAML_DOUBLE_QUOTED_SCALAR_STYLE
                                                : YAML_ANY_SCALAR_STYLE);
}

static bool emit_value(yaml_emitter_t *emitter, json_t *value)
{
    yaml_event_t event;
    if (json_is_string(value))
        return emit_text(emitter,
                         (struct str){json_string_value(value), json_string_length(value)});
    if (json_is_array(value)) {
        yaml_sequence_start_event_initialize(&event, NULL, NULL, 1, YAML_ANY_SEQUENCE_STYLE);
        bool is_fine = yaml_emitter_emit(emitter, &event);
        for (size_t i = 0; is_fine && i < json_array_size(value); i++)
            is_fine = emit_value(emitter, json_array_get(value, i));
        yaml_sequence_end_event_initialize(&event);
        return is_fine && yaml_emitter_emit(emitter, &event);
    }
    if (json_is_object(value)) {
        yaml_mapping_start_event_initialize(&event, NULL, NULL, 1, YAML_ANY_MAPPING_STYLE);
        bool is_fine = yaml_emitter_emit(emitter, &event);
        const char *key;
        json_t *member;
        json_object_foreach(value, key, member)
            is_fine = is_fine && emit_text(emitter, str_from(key)) && emit_value(emitter, member);
        yaml_mapping_end_event_initialize(&event);
        return is_fine && yaml_emitter_emit(emitter, &event);
    }
    char word[64];
    size_t length = json_dumpb(value, word, sizeof word, JSON_ENCODE_ANY);
    return emit_scalar(emitter, (struct str){word, length}, YAML_PLAIN_SCALAR_STYLE);
}

struct error *yaml_write(json_t *documents, struct text *out)
{
    yaml_emitter_t emitter;
    if (!yaml_emitter_initialize(&emitter))
        return &error_no_memory;
    yaml_emitter_set_output(&emitter, append_output, out);
    yaml_emitter_set_unicode(&emitter, 1);
    yaml_emitter_set_width(&emitter, -1);
    yaml_event_t event;
    yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING);
    bool is_fine = yaml_emitter_emit(&emitter, &event);
    for (size_t i = 0; is_fine && i < json_array_size(documents); i++) {
        yaml_document_start_event_initialize(&event, NULL, NULL, NULL, 1);
        is_fine = yaml_emitter_emit(&emitter, &event) &&
                  emit_value(&emitter, json_array_get(documents, i));
        yaml_document_end_event_initialize(&event, 1);
        is_fine = is_fine && yaml_emitter_emit(&emitter, &event);
    }
    yaml_stream_end_event_initialize(&event);
    is_fine = is_fine && yaml_emitter_emit(&emitter, &event);
    yaml_emitter_delete(&emitter);
    return is_fine ? text_check(out) : &error_no_memory;
}
