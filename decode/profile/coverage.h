/* The coverage of a binary, from the counts of its ranges. */
#pragma once

#include "decode/profile/covered.h"
#include "decode/profile/execution.h"

/*
 * By source file, then kind, then line. Each line is there once. Free `coverage` with array_free(),
 * whether this fails or not.
 */
MUST_CHECK struct error *coverage_of(struct code *code, const struct execution *execution,
				     struct coverage *coverage);
