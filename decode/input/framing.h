/* Works out from a buffer's bytes how it is framed, and which trace IDs it holds. */
#pragma once

#include "common/frames.h"
#include "decode/input/recording.h"

struct id_counts {
	uint64_t bytes[TRACE_ID_COUNT];
	uint64_t syncs[TRACE_ID_COUNT]; /* synchronisation packets of the protocol */
};

/* Sets the chunk's framing, if `*found`: some reading of it shows the protocol's packets. */
MUST_CHECK struct error *framing_detect(struct chunk *chunk, enum protocol protocol, bool *found);

/* Reads the whole chunk. Unframed bytes count under TRACE_ID_NULL. */
MUST_CHECK struct error *framing_count_ids(const struct chunk *chunk, enum protocol protocol,
					   struct id_counts *counts);
