/* Differences: between two recordings, or between two calls in one. */
#pragma once

#include "decode/output/job.h"
#include "decode/profile/difference.h"

/*
 * Each writes its report to the last job's `out`, and a differential flame graph to `picture`
 * unless that is NULL. It starts and summarises the jobs.
 */

MUST_CHECK struct error *diff_recordings(struct job *const jobs[SIDE_COUNT], FILE *picture);

/* The median call of the options' `function`, against its slowest. */
MUST_CHECK struct error *diff_calls(struct job *job, FILE *picture);
