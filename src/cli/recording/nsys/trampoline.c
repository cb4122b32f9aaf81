#include "cli/message.h"
#include "cli/recording/commands.h"
#include "session/nsys/handover.h"

static int run_trampoline(const struct arguments *arguments)
{
    if (arguments->operands.count < 2)
        return say_error(error_usage("trampoline: only warpline itself runs this"));
    return handover_run_trampoline(arguments->operands.items[0], arguments->operands.items + 1);
}

const struct command trampoline_command = {
    .name = "trampoline",
    .operands = "SESSION PROGRAM [ARGUMENT...]",
    .about = "Run a job for the nsys engine",
    .runs_job = true,
    .is_internal = true,
    .run = run_trampoline,
};
