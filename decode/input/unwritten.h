/* A copy of a sink's buffer may begin or end in memory that the sink never reached. */
#pragma once

#include "decode/input/framing.h"

/* How many bytes were cut off. */
struct unwritten {
	uint64_t zeros, pattern, noise;
};

MUST_CHECK struct error *unwritten_is_all_zeros(const struct chunk *chunk, bool *is_all);

/* Cuts zeros, or a fill pattern, off the chunk's ends. It may leave it empty. */
MUST_CHECK struct error *unwritten_trim_fill(struct chunk *chunk, struct unwritten *cut);

/*
 * The same, and noise too. A trace ID is no noise if one of the
 * recording's sources has it, or if its bytes have the protocol's synchronisation packet.
 */
MUST_CHECK struct error *unwritten_trim(const struct recording *recording, enum protocol protocol,
					struct chunk *chunk, struct unwritten *cut);

/* One note for all of it. */
MUST_CHECK struct error *unwritten_note(const struct unwritten *cut, struct notes *notes);
