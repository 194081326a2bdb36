/* Takes a job through several inputs. */
#pragma once

#include "decode/output/job.h"

/* For a job that has its first input open: makes its series one of all the options' inputs. */
MUST_CHECK struct error *inputs_begin(struct job *job);

/* Puts the name of the input before an error that came while it was read. Accepts NULL. */
MUST_CHECK struct error *inputs_blame(const struct job *job, struct error *error);
