/*
 * What the views that write a line for each item share: the columns that say when, where and in
 * which thread (or the same as JSON members), and the lines of the events between ranges.
 */
#pragma once

#include "decode/output/format.h"
#include "decode/output/output.h"
#include "decode/output/place.h"
#include "decode/output/view/text_cache.h"

/* When, where and who. */
struct origin {
	uint64_t time;
	int source, trace_id, cpu;
	const struct thread *thread; /* or NULL */
};

static inline struct origin origin_of(const struct item *item)
{
	return (struct origin){ item->time, item->source, item->trace_id, item->cpu, item->thread };
}

#define MAX_HEAD_SIZE 512

/* The start of a line. All but its time is kept from one line to the next. */
struct line_head {
	struct origin origin;
	const char *type, *thread_name;
	size_t fixed_size;
	char text[MAX_HEAD_SIZE + FRAGMENT_SLACK];
};

/* It must not move. */
struct listing {
	const struct feed *feed;
	const struct walk *walk; /* or NULL */
	bool json;
	FILE *out;
	struct line_buffer buffer;
	struct text_cache cache;
	struct code_tables tables;
	const struct block *blocks;
	int time_width, source_width, thread_width, address_width; /* 0 leaves a column out */
	struct line_head head;
	ARRAY(const struct mapping *) last_mappings; /* where each thread last ran, by its index */
};

/* Call listing_close() whether this fails or not. */
MUST_CHECK struct error *listing_open(struct listing *listing, const struct job *job);

/* Writes what is left. Returns `error` if there is one, else its own. */
MUST_CHECK struct error *listing_close(struct listing *listing, struct error *error);

/* The columns; or a JSON object of that `type`, left open. Valid until the next call. */
struct fragment listing_head(struct listing *listing, const char *type,
			     const struct origin *origin);

/*
 * A line that is written straight to `listing->out`, or with `json` to the object that this
 * begins. `type` must be a constant.
 */
MUST_CHECK struct error *listing_begin_line(struct listing *listing, const char *type,
					    const struct origin *origin, struct json *json);
MUST_CHECK struct error *listing_end_line(struct listing *listing, struct json *json);

/* For members in the middle of an object whose head is written apart. */
static inline struct json json_members(FILE *out)
{
	return (struct json){ .out = out, .depth = 1, .needs_comma = true };
}

/* Learns from any item where its thread runs, which helps to name the addresses in events. */
MUST_CHECK struct error *listing_note(struct listing *listing, const struct item *item);

/* The next item of the feed, noted. */
MUST_CHECK struct error *listing_next(struct listing *listing, const struct item **item);

/* The mapping that held `address` for the item's thread at its time; NULL if that is not sure. */
const struct mapping *listing_mapping(const struct listing *listing, const struct item *item,
				      uint64_t address);

/* The same, with its name. `address` may be UNKNOWN_ADDRESS. */
MUST_CHECK struct error *listing_place(const struct listing *listing, const struct item *item,
				       uint64_t address, struct place *place);

/* The events that every view shows. */
static inline bool item_breaks_flow(const struct item *item)
{
	return item->kind == ITEM_GAP || item->kind == ITEM_EXCEPTION;
}

/* The line of any item but ranges. */
MUST_CHECK struct error *listing_event(struct listing *listing, const struct item *item);

/* Reads the feed to its end. Lists its gaps and exceptions, and has `list` do its ranges. */
MUST_CHECK struct error *
listing_each_batch(struct listing *listing,
		   struct error *(*list)(void *context, const struct item *), void *context);

/* The members of a gap that follow its origin, and the same as text. */
void gap_json(const struct gap *gap, struct json *json);
void gap_print(const struct gap *gap, FILE *out);

/* Where a range's block lies in its mapping. */
static inline uint64_t listing_range_address(const struct listing *listing, struct range range)
{
	return listing->tables.mappings[range.mapping]->start +
	       listing->blocks[range_block(range)].offset;
}

/* What the cache holds for a range's block, or NULL. */
static inline const struct cached_text *listing_range_text(const struct listing *listing,
							   struct range range)
{
	return text_cache_find(&listing->cache, range_block(range), range.mapping);
}
