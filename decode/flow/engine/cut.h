/* Cuts a source's stream into pieces. The cuts depend on the bytes alone. */
#pragma once

#include "decode/flow/engine/piece.h"

/* What the cutting of one source remembers. Start with it zeroed. */
struct cutter {
	bool in_segment, open_ended;
};

/* Fills in the piece's input. `*found` is false after the source's last. */
MUST_CHECK struct error *cut_piece(const struct decoding *decoding, struct streams *streams,
				   uint32_t source, struct cutter *cutter, struct piece *piece,
				   bool *found);
