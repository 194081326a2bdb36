/*
 * Builds a piece's output. Both engines report to it in the same terms, so that everything about
 * threads and times is decided in one place. An engine appends to the piece's ranges itself.
 */
#pragma once

#include "decode/flow/engine/abridger.h"
#include "decode/flow/engine/binder.h"

struct builder {
	struct piece *piece;
	struct binder binder;
	struct error *error; /* the first; later calls do nothing harmful */
	uint64_t insns;      /* in the ranges that are in no entry yet; the engine adds to it */
	struct abridger *abridger; /* set by an engine that writes stretches */
	bool needs_ranges;         /* a batch had no thread, so its mappings matter */

	size_t closed_ranges; /* or stretches */
	size_t undated;       /* the first entry that the next timestamp has a say in */
	size_t mark;          /* of the piece, for the current position */
	uint64_t time;        /* of the last timestamp */
	bool is_fresh;        /* no timestamp since the burst began */
	bool starts_burst;
	uint64_t blind_at; /* the address last reported to have no code */
	struct context reported;
};

/* Empties the piece's output. The builder keeps its state if the piece continues another. */
void builder_begin(struct builder *builder, const struct decoding *decoding, struct piece *piece);
MUST_CHECK struct error *builder_end(struct builder *builder);

/* `offset` is that of the packet in the piece. These three may change the binder's view. */
void builder_trace_on(struct builder *builder, size_t offset);
void builder_context(struct builder *builder, size_t offset, const struct context *context);
void builder_timestamp(struct builder *builder, size_t offset, uint64_t ticks);

/* Fills in the type and the name. */
void builder_exception(struct builder *builder, struct exception exception);
void builder_exception_return(struct builder *builder);
void builder_cycles(struct builder *builder, uint64_t cycles);
void builder_software(struct builder *builder, const struct software *software);

/* Execution was at `address`, for which there is no code. */
void builder_no_code(struct builder *builder, uint64_t address);

void builder_trace_error(struct builder *builder, enum trace_error trace_error, uint64_t address,
			 uint64_t bytes);

/* Of a thread that nobody will see, such as the recorder's own, one address says all that counts.
 */
bool builder_repeats_hidden_address(const struct builder *builder);
