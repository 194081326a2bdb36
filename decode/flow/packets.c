/* Lists packets through OpenCSD's packet processors, a slab's worth of one source at a time. */
#include "decode/flow/packets.h"

#include "decode/flow/caveats.h"
#include "decode/flow/engine/opencsd_tree.h"
#include "decode/flow/gaps.h"

#define DESCRIPTION_SIZE 1024

struct listed {
	struct listing *listing;
	uint32_t source;
	struct tree tree;
	bool exhausted, in_segment;
	uint64_t offset; /* in the stream, of the next packet */
	uint32_t index;  /* the same as OpenCSD knows it, which wraps */
};

struct listing {
	const struct recording *recording;
	const struct packet_visitor *visitor;
	struct streams *streams;
	struct listed *sources;
	struct gap_table table;
	struct account account;
	struct error *error;
};

static struct error *visit_gap(struct listing *listing, int source, int trace_id, struct gap gap)
{
	static const struct thread nobody = { .pid = UNKNOWN_ID, .tid = UNKNOWN_ID };
	struct item item = {
		.kind = ITEM_GAP,
		.source = source,
		.trace_id = trace_id,
		.cpu = source == UNKNOWN_ID ? UNKNOWN_ID
					    : listing->recording->sources.items[source].cpu,
		.thread = &nobody,
		.time = UNKNOWN_TIME,
		.end_time = UNKNOWN_TIME,
		.selected = true,
		.gap = gap,
	};

	item.gap.address = UNKNOWN_ADDRESS;
	item.gap.duration = UNKNOWN_TIME;
	gap_table_count(&listing->table, &item.gap);
	return listing->visitor->gap(listing->visitor->context, &item);
}

static struct error *visit_trace_error(struct listed *listed, enum trace_error trace_error,
				       uint64_t bytes)
{
	struct listing *listing = listed->listing;
	struct gap gap = { .bytes = bytes };

	TRY(gap_of_trace_error(&listing->table, trace_error, (int)listed->source, NULL, &gap));
	return visit_gap(listing, (int)listed->source,
			 listing->recording->sources.items[listed->source].trace_id, gap);
}

/* Each protocol has its own names for these. */
static bool is_named(const char *name, const char *const *parts)
{
	while (*parts && !strstr(name, *parts))
		parts++;
	return *parts;
}

static struct error *visit_packet(struct listed *listed, const struct packet *packet)
{
	static const char *const unsynchronised[] = { "NOT_SYNC", "NOTSYNC", NULL };
	static const char *const invalid[] = { "BAD_", "RESERVED", NULL };
	const struct packet_visitor *visitor = listed->listing->visitor;
	bool is_first = !listed->in_segment;

	listed->in_segment = true;
	if (is_first && is_named(packet->name, unsynchronised))
		TRY(visit_trace_error(listed, TRACE_ERROR_WRAPPED, 0));
	TRY(visitor->packet(visitor->context, packet));
	if (is_named(packet->name, invalid))
		return visit_trace_error(listed, TRACE_ERROR_BAD_PACKET, packet->size);
	return strstr(packet->name, "OVERFLOW") ? visit_trace_error(listed, TRACE_ERROR_OVERFLOW, 0)
						: NULL;
}

static void on_packet(const void *context, const ocsd_datapath_op_t operation,
		      const ocsd_trc_index_t index, const void *parsed, const uint32_t size,
		      const uint8_t *bytes)
{
	struct listed *listed = (struct listed *)context;
	struct listing *listing = listed->listing;
	const struct source *source = &listing->recording->sources.items[listed->source];
	char description[DESCRIPTION_SIZE] = "";

	if (operation != OCSD_OP_DATA || listing->error)
		return;
	ocsd_pkt_str(listed->tree.protocol, parsed, description, sizeof description);
	char *rest = description + strcspn(description, " :;");
	const char *text = rest + strspn(rest, " :;");

	*rest = '\0';
	listing->error =
		visit_packet(listed, &(struct packet){
					     .source = (int)listed->source,
					     .trace_id = source->trace_id,
					     .cpu = source->cpu,
					     .offset = listed->offset +
						       (int32_t)((uint32_t)index - listed->index),
					     .bytes = bytes,
					     .size = size,
					     .name = description,
					     .text = text,
				     });
}

/* Lists the bytes up to the next mark: they were stored together. */
static struct error *list_some(struct listed *listed)
{
	struct listing *listing = listed->listing;
	struct window window;
	size_t used = 0;

	TRY(streams_peek(listing->streams, listed->source, 1, &window));
	listed->exhausted = !window.size;
	if (listed->tree.handle && listed->in_segment &&
	    (listed->exhausted ||
	     (window.marks->starts_segment && window.marks->offset == window.offset))) {
		tree_finish(&listed->tree);
		tree_reset(&listed->tree);
		listed->in_segment = false;
	}
	if (listed->exhausted)
		return TAKE(listing->error);
	size_t size = window.mark_count > 1 ? window.marks[1].offset - window.offset : window.size;

	listed->offset = window.offset;
	listed->index = (uint32_t)window.offset;
	if (!listed->tree.handle) {
		TRY(visit_trace_error(listed, TRACE_ERROR_UNSUPPORTED, size));
	} else if (!tree_feed(&listed->tree, listed->index, window.bytes, size, &used)) {
		size = MAX(used, 1);
		tree_reset(&listed->tree);
		if (!listing->error)
			TRY(visit_trace_error(listed, TRACE_ERROR_BAD_PACKET, 0));
	}
	listing->account.opencsd_bytes += size;
	streams_consume(listing->streams, listed->source, size);
	return TAKE(listing->error);
}

/* The source whose next byte was stored first, or NULL. */
static struct error *find_earliest(struct listing *listing, struct listed **earliest)
{
	uint64_t least = UINT64_MAX;

	*earliest = NULL;
	for (uint32_t source = 0; source < listing->recording->sources.count; source++) {
		struct window window;

		if (listing->sources[source].exhausted)
			continue;
		TRY(streams_peek(listing->streams, source, 1, &window));
		uint64_t position = window.size ? window.marks->position : 0;

		if (position < least) {
			least = position;
			*earliest = &listing->sources[source];
		}
	}
	return NULL;
}

static struct error *list_strays(struct listing *listing)
{
	size_t count;
	const struct stray *strays = streams_strays(listing->streams, &count);

	for (size_t i = 0; i < count; i++) {
		struct gap gap = { .bytes = strays[i].bytes };

		TRY(gap_of_stray(&listing->table, &strays[i], &gap));
		TRY(visit_gap(listing, UNKNOWN_ID, stray_trace_id(&strays[i]), gap));
	}
	return NULL;
}

static struct error *list(struct listing *listing, const struct cpu_list *cpus)
{
	const struct recording *recording = listing->recording;

	TRY(streams_open(recording, true, &listing->streams));
	for (uint32_t index = 0; index < recording->sources.count; index++) {
		const struct source *source = &recording->sources.items[index];
		struct listed *listed = &listing->sources[index];
		struct tree_callbacks callbacks = { .packet = on_packet, .context = listed };

		*listed = (struct listed){ listing, index,
					   .exhausted = cpu_list_count(cpus) &&
							!cpu_list_has(cpus, source->cpu) };
		TRY(tree_open(source, &callbacks, &listed->tree));
	}
	for (struct listed *next;;) {
		TRY(find_earliest(listing, &next));
		if (!next)
			break;
		TRY(list_some(next));
	}
	TRY(list_strays(listing));
	return gap_table_sum(&listing->table, &listing->account);
}

struct error *packets_list(const struct recording *recording, const struct cpu_list *cpus,
			   const struct packet_visitor *visitor,
			   struct error *(*finish)(void *context, struct account *))
{
	TRY(require_trace(recording));
	struct listing listing = {
		.recording = recording,
		.visitor = visitor,
		.sources = calloc(recording->sources.count, sizeof *listing.sources),
		.table.recording = recording,
		.account.trace_bytes = recording->trace_bytes,
	};

	TRY_ALLOC(listing.sources);
	struct error *error = list(&listing, cpus) ?: finish(visitor->context, &listing.account);

	for (size_t i = 0; i < recording->sources.count; i++)
		tree_close(&listing.sources[i].tree);
	free(listing.sources);
	streams_close(listing.streams);
	gap_table_free(&listing.table);
	array_free(&listing.account.gap_sums);
	notes_free(&listing.account.notes);
	error_free(listing.error);
	return error;
}
