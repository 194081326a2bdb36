/* Guesses a line whose rate is none of the usual ones. */
#pragma once

#include "decode/flow/clock/polygon.h"

/* The lines near the best guess. False if there are too few constraints, or no line is plausible.
 */
bool guess_by_anchors(const struct constraint *constraints, size_t count, struct polygon *guess);
