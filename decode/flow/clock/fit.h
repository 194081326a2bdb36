/* Finds the line from ticks to time that a stretch of the evidence supports. */
#pragma once

#include "decode/flow/clock/polygon.h"

struct fit_problem {
	const struct constraint *constraints; /* at least one, by their first tick */
	size_t count;
	struct polygon polygon; /* what is known beforehand */
	double hint;            /* a period that the recording suggests, or 0 */
	bool lacks_records;     /* so windows may be missing */
	bool is_whole;          /* the trace should reach from the first window to the last */
};

struct fit {
	struct line line;
	double error;      /* in nanoseconds, over the stretch */
	size_t misfits;    /* the constraints that the line contradicts */
	bool assumes_rate; /* the error holds only if the trace does fill its windows */
};

MUST_CHECK struct error *fit_line(const struct fit_problem *problem, struct fit *fit);
