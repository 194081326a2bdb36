/* A timestamp soon after a cut. It dates the code before the cut, if the context stays the same. */
#pragma once

#include "decode/flow/engine/piece.h"

struct closing_stamp {
	uint64_t ticks; /* or 0 */
	struct etm4_packet context;
	bool follows_code; /* of the next piece */
};

struct closing_stamp closing_stamp_of(const struct source *source, const struct piece *piece);
