/* Follows which thread a source is running, and which code that thread has. */
#pragma once

#include "common/etm4.h"
#include "decode/flow/engine/piece.h"
#include "decode/image/spaces/view.h"

/* What view_mapping() gives, loaded. */
MUST_CHECK struct error *view_find(struct code *code, struct view view, uint64_t address,
				   const struct mapping **mapping);

/*
 * Places in the trace are compared by their order: the timestamp that dates them, or in a trace
 * without timestamps this, which is where they were stored. No order is 0.
 */
uint64_t order_of_offset(const struct piece *piece, size_t offset);

#define NO_LAST_TICKS UINT64_MAX

/* When trace of `chunk` between two timestamps can have been made. The first may be 0. */
struct time_span time_of_ticks(const struct decoding *decoding, const struct chunk *chunk,
			       uint64_t first, uint64_t last);

/* For those who follow no code. Of a row of atom packets, it gives only the last. */
static inline enum etm4_kind parse_past_atoms(struct etm4_parser *parser,
					      struct etm4_packet *packet)
{
	while (parser->next + 1 < parser->end && parser->next[0] >= ETM4_FIRST_ATOM &&
	       parser->next[1] >= ETM4_FIRST_ATOM)
		parser->next++;
	return etm4_parse(parser, packet);
}

/* What the last look ahead in a piece found. */
struct next_timestamp {
	size_t offset, stretch; /* of the packet, and of the first that it dates */
	uint64_t ticks;         /* or 0 */
};

struct binder {
	const struct decoding *decoding;
	const struct source *source;
	const struct piece *piece;
	const struct chunk *chunk;

	const struct thread *thread; /* or NULL */
	int64_t thread_id;           /* as the trace gives it, or UNKNOWN_ID */
	struct view view;

	struct context context;
	uint64_t ticks;       /* the last timestamp, or 0 */
	uint64_t review_time; /* a timestamp from then on may change the thread or the view */
	struct next_timestamp next;
};

/* Keeps the state if the piece continues another. */
void binder_begin(struct binder *binder, const struct decoding *decoding,
		  const struct piece *piece);

static inline bool context_equal(const struct context *a, const struct context *b)
{
	return a->context_id == b->context_id && a->vmid == b->vmid &&
	       a->exception_level == b->exception_level && a->secure == b->secure &&
	       a->is_64bit == b->is_64bit;
}

static inline struct context context_of_packet(const struct etm4_packet *packet)
{
	uint8_t info = packet->context;

	return (struct context){
		.context_id = info & ETM4_CONTEXT_HAS_ID ? (int64_t)packet->context_id : UNKNOWN_ID,
		.vmid = info & ETM4_CONTEXT_HAS_VMID ? (int64_t)packet->vmid : UNKNOWN_ID,
		.exception_level = info & ETM4_CONTEXT_LEVEL,
		.secure = !(info & (ETM4_CONTEXT_NON_SECURE | ETM4_CONTEXT_REALM_OR_ROOT)),
		.is_64bit = info & ETM4_CONTEXT_64BIT,
	};
}

/* A context packet leaves out the IDs that did not change. */
static inline struct context context_updated(const struct context *old, const struct context *news)
{
	struct context context = *news;

	if (news->context_id == UNKNOWN_ID)
		context.context_id = old->context_id;
	if (news->vmid == UNKNOWN_ID)
		context.vmid = old->vmid;
	return context;
}

/* In these, `offset` is that of the packet in the piece. */

/* The whole context after a packet that has `news`. */
struct context binder_next_context(const struct binder *binder, size_t offset,
				   const struct context *news);
void binder_context(struct binder *binder, size_t offset, const struct context *context);
void binder_trace_on(struct binder *binder, size_t offset);
void binder_timestamp(struct binder *binder, size_t offset, uint64_t ticks, uint64_t time);
