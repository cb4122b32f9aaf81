#include "cli/recording/ending.h"

#include "cli/recording/nsys/engine.h"
#include "cli/recording/outcome.h"
#include "session/conductor.h"
#include "session/pack.h"

struct error *deliver_captures(const struct options *options, struct session *session)
{
    struct ledger *ledger = session->ledger;
    if (ledger->nsys.is_in_use)
        return nsys_stop(options, session);
    size_t delivered = outcome_count();
    TRY(options_apply_to_plan(options, &ledger->plan));
    TRY(conclude_captures(session));
    // The capture may have ended by itself, or with the job, just before this command.
    if (outcome_count() == delivered && ledger->output_unclaimed) {
        if (arguments_value(options->arguments, "output"))
            TRY(move_last_output(session));
        ledger->output_unclaimed = false;
        TRY(outcome_adopt(session, ledger->last_output));
    }
    ledger->output_unclaimed = false;
    return NULL;
}
