#include "write/findings.h"

#include "analyze/words.h"

enum {
    LINE_WIDTH = 96
};

static double percent_of(const struct waste *waste)
{
    return waste->examined > 0 ? (double)waste->cost * 100 / (double)waste->examined : 0;
}

static void append_paragraph(struct text *out, const char *lead, struct str raw)
{
    text_format(out, "   %s", lead);
    size_t column = strlen(lead);
    for (struct str word; str_next_item(&raw, ' ', &word); column += word.length + 1) {
        if (column > 0 && column + word.length > LINE_WIDTH) {
            text_append(out, STR("\n   "));
            column = 0;
        }
        text_append(out, column ? STR(" ") : STR(""));
        text_append_printable(out, word);
    }
    text_append_char(out, '\n');
}

void write_findings_text(const struct trace *trace, const finding_list *findings, struct text *out)
{
    if (findings->count == 0)
        text_append(out,
                    trace_event_count(trace, GPU_KINDS)
                        ? STR("No findings: no cause that warpline knows costs 5% of the time.\n")
                        : STR("No findings: the trace has no GPU work to judge.\n"));
    for (size_t i = 0; i < findings->count; i++) {
        const struct waste *waste = &findings->items[i].worst;
        CLEANUP(text_deinit) struct text evidence = {0};
        append_evidence(&evidence, trace, &findings->items[i]);
        out->failed |= evidence.failed;
        text_format(out, "%s%zu. %s (%s): %s, %.0f%% of the %s examined\n", i ? "\n" : "", i + 1,
                    rules[waste->rule].title, rules[waste->rule].key,
                    in_words((double)waste->cost).text, percent_of(waste),
                    in_words((double)waste->examined).text);
        append_paragraph(out, "", text_str(&evidence));
        append_paragraph(out, "Fix:", str_from(rules[waste->rule].advice));
    }
}

void write_findings_json(const struct trace *trace, const finding_list *findings, struct json *json,
                         const char *key)
{
    json_open(json, key, '[');
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        const struct waste *waste = &finding->worst;
        const struct process *process = trace_process(trace, finding->process);
        CLEANUP(text_deinit) struct text evidence = {0};
        append_evidence(&evidence, trace, finding);
        json->out->failed |= evidence.failed;
        json_open(json, NULL, '{');
        json_text(json, "rule", str_from(rules[waste->rule].key));
        json_text(json, "title", str_from(rules[waste->rule].title));
        json_integer(json, "cost_ns", waste->cost);
        json_real(json, "cost_percent", percent_of(waste), 1);
        json_integer(json, "examined_ns", waste->examined);
        json_text(json, "subject", names_text(trace->names, (name_id)waste->subject));
        json_text(json, "evidence", text_str(&evidence));
        json_text(json, "advice", str_from(rules[waste->rule].advice));
        json_optional(json, "rank", process->rank != NO_RANK, process->rank);
        json_integer(json, "pid", process->pid);
        json_integer(json, "device", waste->device);
        json_integer(json, "start_ns", waste->start);
        json_integer(json, "duration_ns", waste->duration);
        json_close(json, '}');
    }
    json_close(json, ']');
}
