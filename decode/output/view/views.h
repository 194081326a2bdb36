/* The plain views of the flow: a line of text, or a JSON object, for each thing in it. */
#pragma once

#include "decode/flow/packets.h"
#include "decode/walk/walk.h"

struct view_options {
	bool json;
	bool source;    /* insns: show source lines */
	bool only_slow; /* events: of the flow's own items, show only the gaps */
	struct notes *notes;
};

MUST_CHECK struct error *ranges_view(const struct feed *feed, const struct view_options *options,
				     FILE *out);

/* The flow should have `whole_threads`, for the targets of branches at the edges of a filter. */
MUST_CHECK struct error *branches_view(const struct feed *feed, const struct view_options *options,
				       FILE *out);

MUST_CHECK struct error *insns_view(const struct feed *feed, const struct view_options *options,
				    FILE *out);

#define EVENTS_WANTS (WANT_RANGES | WANT_ITEMS | WANT_KERNEL)

/* The walk reads the feed, and must want EVENTS_WANTS. */
MUST_CHECK struct error *events_view(const struct feed *feed, struct walk *walk,
				     const struct view_options *options, FILE *out);

/* The context of the visitor that lists packets. */
struct packets_view {
	const struct recording *recording;
	bool json;
	FILE *out;
};

MUST_CHECK struct error *packets_view_packet(void *view, const struct packet *packet);
MUST_CHECK struct error *packets_view_gap(void *view, const struct item *gap);
