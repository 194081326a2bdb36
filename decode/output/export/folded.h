/* Folded stacks: "thread name;outermost;...;innermost WEIGHT", a line for each stack. */
#pragma once

#include "decode/profile/weights.h"

/* The caller checks the stream for write errors. */
MUST_CHECK struct error *write_folded(FILE *out, const struct weighted_stacks *stacks);
