/* A piece: the unit of work. It is cut from one source's stream, and an engine decodes it whole. */
#pragma once

#include "common/etm4.h"
#include "decode/flow/clock.h"
#include "decode/flow/digester.h"
#include "decode/flow/engine/blocks.h"
#include "decode/flow/filter.h"
#include "decode/flow/stream/streams.h"

/* Where in the trace a space began, as orders (see binder.h). */
struct change_bounds {
	uint64_t last_before, first_after; /* of the code that is known to be on each side */
};

/* What all decoding of one recording shares. */
struct decoding {
	const struct recording *recording;
	struct code *code;
	struct code_tables tables;
	struct trace_clock clock;
	struct blocks blocks;
	ARRAY(struct change_bounds) changes; /* by the index of the space, or empty */
	bool opencsd_only;
	const struct flow_filter *filter; /* or NULL */
	struct digester digester;         /* or zeroed */
};

/* Whether timestamps can be compared with the sideband's times. */
static inline bool decoding_has_times(const struct decoding *decoding)
{
	return clock_tells_time(&decoding->clock);
}

/* Why an engine lost the flow, or doubts it. */
enum trace_error {
	TRACE_ERROR_WRAPPED,
	TRACE_ERROR_TRUNCATED,
	TRACE_ERROR_OVERFLOW,
	TRACE_ERROR_DISCARDED,
	TRACE_ERROR_NO_PATH,
	TRACE_ERROR_BAD_PACKET,
	TRACE_ERROR_UNSUPPORTED,
	/* The trace contradicts the code. */
	TRACE_ERROR_NOT_TAKEN,
	TRACE_ERROR_ZEROS,
	TRACE_ERROR_MISSED_BRANCH,
	TRACE_ERROR_STRAY_ADDRESS,
	TRACE_ERROR_NO_TARGET,
};

/* What a reader must be told of a piece. Most are what some versions of OpenCSD get wrong. */
enum quirk {
	QUIRK_CUT_PACKET = 1 << 0,
	QUIRK_INSTRUMENTATION = 1 << 1,
	QUIRK_Q = 1 << 2,
	QUIRK_COMMIT_IN_CYCLES = 1 << 3,
};

/* An item as far as one piece can tell. The merge fills in the rest. */
struct entry {
	/* `thread` may be NULL. Times are ticks under CLOCK_METHOD_TICKS. */
	struct item item;
	uint64_t position; /* in the stored trace */
	int64_t thread_id; /* from the trace, when the sideband has no such thread; or UNKNOWN_ID */
	const struct mapping *mapping; /* ITEM_ADDRESS and ITEM_GAP: the code there, or NULL */
	const struct thread *owner;    /* with no thread: the only process that has this code */
	uint32_t first_range;          /* or stretch */
	uint32_t digest;               /* where it starts in the piece's, plus one; or 0 */
	enum trace_error trace_error;
	bool starts_burst; /* the source has just begun to run this thread, or to trace it */
};

/* Zeros after a piece's bytes, so that the fast path may read ahead. */
#define PIECE_PADDING 16

/* A timestamp soon after a cut. It dates the code before the cut, if the context stays the same. */
struct closing_stamp {
	uint64_t ticks; /* or 0 */
	struct etm4_packet context;
	bool follows_code; /* of the next piece */
};

struct opencsd;

struct piece {
	uint32_t source, chunk;
	struct stream_position origin; /* from which it can be cut again */
	uint64_t offset;               /* in the source's stream */
	ARRAY(uint8_t) bytes;
	ARRAY(struct mark) marks;
	uint64_t skipped; /* bytes before it that no synchronisation led to */
	bool first, last; /* in its segment */
	bool mid_stream;  /* the first, and the start of the segment is missing */
	bool continues;   /* it needs the decoder that the piece before it left open */
	bool open_ended;
	bool is_cut; /* the last, and it ends inside a packet */
	struct closing_stamp closing;

	ARRAY(struct range) ranges;
	ARRAY(struct stretch) stretches; /* in their place, if it has any */
	ARRAY(struct entry) entries;
	struct digest digests;
	unsigned quirks;
	bool by_fast_path;
	struct opencsd *open_decoder;
	struct error *error;

	struct piece *next; /* in a queue */
	bool decoded;
};

/* Each discards what the piece had of them, if it has to grow. */
MUST_CHECK struct error *piece_reserve_ranges(struct piece *piece, size_t most);
MUST_CHECK struct error *piece_reserve_stretches(struct piece *piece, size_t most);

static inline size_t piece_output_size(const struct piece *piece)
{
	return piece->ranges.count * sizeof(struct range) +
	       piece->stretches.count * sizeof(struct stretch);
}

/* Gives the memory of its ranges and stretches back to the kernel. */
void piece_shed_output(struct piece *piece);

void piece_free(struct piece *piece);

/* Points the item of one of the piece's batches at its ranges or stretches. */
static inline void piece_place_batch(const struct piece *piece, const struct entry *entry,
				     struct item *item)
{
	if (piece->stretches.count)
		item->ranges.stretches = piece->stretches.items + entry->first_range;
	else
		item->ranges.items = piece->ranges.items + entry->first_range;
}
