/*
 * The fast path: ETMv4 and ETE, A64, without speculation. It gives exactly what OpenCSD would, or
 * gives up: at a packet that it does not know, and wherever the trace and the code disagree.
 */
#pragma once

#include "decode/flow/engine/piece.h"

/* One thread's caches. */
struct fast;

MUST_CHECK struct error *fast_new(struct decoding *decoding, struct fast **fast);
void fast_free(struct fast *fast);

/* Sets the piece's `by_fast_path`. Without it, the piece's output means nothing. */
MUST_CHECK struct error *fast_decode(struct fast *fast, struct piece *piece);
