/* Makes the functions, lines and branches of a coverage agree, as genhtml 2 demands. */
#pragma once

#include "decode/profile/covered.h"

/*
 * A tracefile does not say where a function ends, so readers give it all lines up to the next one.
 * They refuse one that did not run though such a line did, and a line that ran though none of its
 * branches did. Optimised code has both. Each line must be there once; the order is lost.
 */
MUST_CHECK struct error *reconcile_coverage(struct coverage *coverage);
