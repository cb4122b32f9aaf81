#include "analyze/columns.h"
#include "analyze/facts/facts.h"
#include "analyze/report.h"

#include <math.h>

static void select_steps(const struct request *request, struct selection *selection)
{
    (void)request;
    facts_select(FACTS_STEPS, selection);
}

// How far from the median a step may be: five median deviations, and a fifth of the median.
static struct error *measure_tolerance(const struct step_run *run, double *out)
{
    CLEANUP(free_pointer) ARRAY(int64_t) distances = {0};
    for (size_t i = 0; i < run->count; i++)
        TRY(ARRAY_PUSH(&distances,
                       (int64_t)fmin(fabs((double)run->items[i].duration - run->median), 0x1p62)));
    *out = run->count < 3 ? INFINITY
                          : fmax(5 * median_of(distances.items, distances.count), run->median / 5);
    return NULL;
}

static struct error *add_steps(const struct trace *trace, const struct facts *facts,
                               struct table *table)
{
    struct step_run run;
    double tolerance;
    TRY(working_steps(&facts->steps, &run));
    TRY(measure_tolerance(&run, &tolerance));
    for (size_t i = 0; i < facts->steps.count; i++) {
        const struct step *step = &facts->steps.items[i];
        double excess = (double)step->duration - run.median;
        bool counts = step >= run.items && step < run.items + run.count;
        add_process_cells(table, trace, facts->process);
        TABLE_ADD(
            table, integer_cell((int64_t)i), integer_cell(step->start),
            integer_cell(step->duration), integer_cell(step->gpu_busy),
            integer_cell(step->gpu_operations),
            counts ? percent_cell(excess, run.median) : EMPTY_CELL,
            counts && fabs(excess) > tolerance ? text_cell(excess > 0 ? STR("slow") : STR("fast"))
                                               : EMPTY_CELL,
            step->label ? name_cell(trace, step->label) : text_cell(STR("[kernel sequence]")));
    }
    return NULL;
}

static struct error *build(const struct request *request, const struct trace *trace,
                           struct table *table)
{
    static const struct column columns[] = {{"Step"},
                                            {"Start", UNIT_NANOSECONDS},
                                            {"Duration", UNIT_NANOSECONDS},
                                            {"GPU Busy", UNIT_NANOSECONDS},
                                            {"GPU Ops"},
                                            {"Above Median (%)"},
                                            {"Outlier", UNIT_TEXT},
                                            {"Name", UNIT_TEXT}};
    add_process_columns(table);
    table_add_columns(table, columns, COUNT_OF(columns));
    CLEANUP(job_facts_deinit) job_facts own = {0};
    const job_facts *job;
    TRY(facts_for(request, trace, FACTS_STEPS, &own, &job));
    for (size_t i = 0; i < job->count; i++)
        TRY(add_steps(trace, &job->items[i], table));
    if (table_row_count(table) == 0)
        table_note(table, "no range is named like a step, and no kernel sequence repeats; "
                          "--step-range names the range to use");
    return NULL;
}

const struct report step_sum_report = {"step_sum",
                                       NULL,
                                       "Each step's time, with outliers",
                                       GPU_KINDS | RANGE_KINDS,
                                       .select = select_steps,
                                       .build = build};
