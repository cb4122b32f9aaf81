#include "analyze/columns.h"
#include "analyze/reports/usage_sums.h"
#include "analyze/roofline/paged_attention.h"
#include "analyze/roofline/roofline.h"
#include "analyze/words.h"

#include <math.h>

static struct error *visit(struct usage_sums *sums, const struct usage *usage)
{
    struct usage_key key = {.parts = {usage->operator_name, usage->shapes, usage->types,
                                      arguments_in_cost(sums->trace->names, usage)}};
    return usage_sums_add(sums, key, usage);
}

static struct cost cost_of_row(const struct trace *trace, const struct usage_sum *row)
{
    if (row->calls == 0 || isnan(row->context) || !is_paged_attention(trace->names, row->longest))
        return cost_of_usage(trace->names, row->longest);
    double calls = (double)row->calls;
    return cost_of_paged_attention(trace->names, row->longest,
                                   (struct lengths){row->context / calls, row->pairs / calls});
}

static struct cell known_cell(double value)
{
    return value > 0 ? real_cell(value) : EMPTY_CELL;
}

// Of all processes with GPU work, which must be alike.
static struct peaks peaks_of_job(const struct usage_sums *sums, struct str *name)
{
    struct peaks peaks = {0};
    bool is_first = true;
    for (size_t i = 0; i < sums->job->count; i++) {
        struct str own_name = STR("");
        if (sums->job->items[i].usages.count == 0)
            continue;
        peaks = peaks_of_process(sums->trace, sums->job->items[i].process, &own_name);
        if (!is_first && !str_equal(*name, own_name)) {
            *name = STR("");
            return (struct peaks){0};
        }
        *name = own_name;
        is_first = false;
    }
    return peaks;
}

static struct error *build(const struct request *request, const struct trace *trace,
                           struct table *table)
{
    static const struct column columns[] = {
        {"Instances", UNIT_NONE},   {"GFLOP", UNIT_PRECISE},
        {"MB", UNIT_PRECISE},       {"TFLOP/s", UNIT_FINE},
        {"GB/s", UNIT_NONE},        {"Bound", UNIT_TEXT},
        {"Of Peak (%)", UNIT_NONE}, {"Headroom", UNIT_NANOSECONDS},
        {"Operator", UNIT_TEXT},    {"Shapes", UNIT_TEXT},
        {"Types", UNIT_TEXT}};
    CLEANUP(usage_sums_deinit) struct usage_sums sums = {0};
    TRY(usage_sums_gather(&sums, request, trace, visit));
    add_usage_columns(request, table);
    table_add_columns(table, columns, COUNT_OF(columns));
    if (!explain_operators(&sums, table))
        return NULL;
    struct str gpu = STR("");
    struct peaks common = peaks_of_job(&sums, &gpu);
    size_t beyond_peak = 0;
    for (const struct usage_sum *row = sums.rows.items; row < sums.rows.items + sums.rows.count;
         row++) {
        struct cost one = cost_of_row(trace, row);
        struct rates rates = measure_rates(
            request->by_rank ? peaks_of_process(trace, row->key.process, NULL) : common, one,
            row->calls, row->time);
        bool is_placed = rates.least_time > 0;
        beyond_peak += rates.is_beyond_peak;

        add_usage_cells(&sums, row, table);
        TABLE_ADD(table, instances_cell(row), known_cell(one.flops / 1e9),
                  known_cell(one.bytes / 1e6), known_cell(rates.tflops),
                  known_cell(rates.gigabytes_per_second),
                  is_placed ? text_cell(rates.is_compute_bound ? STR("compute") : STR("memory"))
                            : EMPTY_CELL,
                  known_cell(rates.least_time * 100 / (double)most(row->time, 1)),
                  is_placed ? integer_cell(row->time - llround(rates.least_time)) : EMPTY_CELL);
        add_operator_cells(trace, row, table);
    }
    if (common.gigabytes_per_second > 0)
        table_note(table, table_format(table,
                                       "peaks of the %.*s: %.0f TFLOP/s in 16 bits, and %.0f GB/s. "
                                       "GFLOP and MB are for one call",
                                       STR_ARGS(gpu), common.tflops[PRECISION_FP16],
                                       common.gigabytes_per_second));
    else
        table_note(table, "the GPU's peak rates are not known, or the ranks' GPUs differ; give "
                          "them as in --gpu-peaks fp16=989,fp32=67,memory=3350");
    if (beyond_peak > 0)
        table_note(table,
                   table_format(table,
                                "%s no share of the peak, since the count would pass it: "
                                "the data came from the cache, or the kernel does less arithmetic",
                                counted((int64_t)beyond_peak, "row has", "rows have").text));
    return NULL;
}

const struct report roofline_sum_report = {.name = "roofline_sum",
                                           .about = "Each operator's rates against the GPU's peaks",
                                           .kinds = GPU_KINDS,
                                           .select = select_usage,
                                           .build = build};
