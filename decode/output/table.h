/* All the outputs. */
#pragma once

#include "decode/output/output.h"

/* Each ends with NULL. The first view and the first report are the defaults. */
extern const struct output *const views[], *const reports[], *const exports[];

/* Starts the job as `output` needs it, writes the output, and summarises the job. */
MUST_CHECK struct error *output_run(const struct output *output, struct job *job);
