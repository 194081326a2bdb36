/* Takes OpenCSD's output to the builder, gives it code, and checks the one against the other. */
#pragma once

#include "decode/flow/engine/builder.h"
#include "decode/flow/engine/opencsd_tree.h"

/* Packets of our own making are fed from this index on, and what they give is dropped. */
#define INJECTED_INDEX (1U << 30)

#define KNOWN_RANGE_BITS 10

struct elements {
	struct decoding *decoding;
	const struct source *source;
	struct builder builder;
	struct error *error;
	bool muted; /* drop everything, and give no code */

	/* The feeder's view of the packets: OpenCSD's own flags outlive a reset. */
	bool has_context_id, has_vmid;
	bool may_pass_branches; /* source addresses and Q elements make such ranges */
	bool is_a64;
	size_t exception_offset; /* of the last one's packet */
	uint64_t exception_target;

	/* What the ranges so far imply, for the feeder to hold the packets against. */
	bool has_context;
	uint64_t ranges;
	uint64_t expected; /* the next address, or UNKNOWN_ADDRESS */
	uint64_t branch;   /* the indirect branch whose target is due, or UNKNOWN_ADDRESS */

	unsigned return_depth; /* never more than that of OpenCSD's return stack */

	/* A Thumb range that waits for its exception, and where OpenCSD ran out of code after it.
	 */
	bool is_holding;
	ocsd_generic_trace_elem held;
	uint64_t held_no_code;

	const struct mapping *mapping; /* the last one used, in this view */
	struct view view;
	uint32_t known[1 << KNOWN_RANGE_BITS]; /* recent blocks, to spare the table's lock */
};

/* Forgets the flow so far, as OpenCSD does when it loses synchronisation. */
void elements_reset(struct elements *elements);

struct tree_callbacks elements_callbacks(struct elements *elements);
