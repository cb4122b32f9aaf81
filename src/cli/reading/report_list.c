// The reports, by the question that each answers.
#include "analyze/report.h"
#include "cli/reading/commands.h"

#include <stdio.h>

// A report belongs to the first question that has a part of its name.
static const struct {
    const char *title;
    const char *parts;
} questions[] = {
    {"Where does a step's time go?", "step_ critical_path gpu_time phase_ batch_ startup_"},
    {"Which part of my code is it?", "line_ module_sum layer_ op_ roofline sample_ compile_"},
    {"Do the ranks wait for each other?", "rank_ nccl_"},
    {"What holds the memory, and how is the GPU doing?", "memory um_sum metrics"},
    {"What happened, event by event?", "_trace"},
    {"How long did my ranges take?", "nvtx_"},
    {"What did the GPU run, and who called for it?", "_"},
};

static size_t question_of(const struct report *report)
{
    size_t at = 0;
    for (; at + 1 < COUNT_OF(questions); at++) {
        struct str parts = str_from(questions[at].parts), name = str_from(report->name);
        for (struct str part; str_next_item(&parts, ' ', &part);) {
            const char *found = memmem(name.bytes, name.length, part.bytes, part.length);
            if (found && (found == name.bytes || found[-1] == '_' || *found == '_'))
                return at;
        }
    }
    return at;
}

void list_reports(void)
{
    puts("\nReports (* by default; add :base, :mangled or :nvtx-name for other forms of kernel "
         "names):");
    for (size_t at = 0; at < COUNT_OF(questions); at++) {
        printf("\n%s\n", questions[at].title);
        for (const struct report *const *report = reports; *report; report++)
            if (question_of(*report) == at)
                printf("  %-22s %c %s\n", (*report)->name, (*report)->is_default ? '*' : ' ',
                       (*report)->about);
    }
}
