// What each piece of work would take if the ranks of a stage had equal shares.
#pragma once
#include "analyze/job/job.h"

// Fills in `job->even_lengths`: each edge's length if its part of the step took as long as on the
// median rank of its stage. Stragglers keep theirs. It stays NULL if the ranks do not run the same
// sequence of work.
MUST_CHECK struct error *find_even_lengths(struct job_graph *job);
// Whether an account is a rank's own work: its kernels, or without a GPU its host's time.
bool is_own_work(const struct job_graph *job, const struct account *row);
double own_work_in_step(const struct job_graph *job, size_t place);
