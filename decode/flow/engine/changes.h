/* Finds where in the trace each process's code changed, where time alone may not tell. */
#pragma once

#include "decode/flow/engine/piece.h"

/* Fills `decoding->changes`, or leaves it empty if no change needs it. The clock must be known. */
MUST_CHECK struct error *changes_place(struct decoding *decoding);
