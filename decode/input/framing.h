/* Works out from a buffer's bytes how it is framed, and which trace IDs it holds. */
#pragma once

#include "common/frames.h"
#include "decode/input/recording.h"

struct id_counts {
	uint64_t bytes[TRACE_ID_COUNT];
	uint64_t syncs[TRACE_ID_COUNT]; /* synchronisation packets of the protocol */
};

/*
 * Sets the chunk's framing, if `*found`: some reading of it shows the packets of that source's
 * protocol. Both drop the rest of a frame that the chunk starts inside.
 */
MUST_CHECK struct error *framing_detect(struct chunk *chunk, const struct source *source,
					bool *found);
MUST_CHECK struct error *framing_align(struct chunk *chunk, const struct source *source);

/* Tells how much was dropped, if any. */
MUST_CHECK struct error *framing_note_start(const char *file, uint64_t dropped,
					    struct notes *notes);

/* Reads the whole chunk. Unframed bytes count under TRACE_ID_NULL. */
MUST_CHECK struct error *framing_count_ids(const struct chunk *chunk, enum protocol protocol,
					   struct id_counts *counts);

/* Of the first ETMv4 or ETE packets; zeros for the other protocols. */
struct packet_counts {
	uint64_t sound; /* bytes of valid ones; those that lead up to an invalid one count half */
	uint64_t invalid;
};

MUST_CHECK struct error *framing_count_packets(const struct chunk *chunk,
					       const struct source *source,
					       struct packet_counts *counts);
