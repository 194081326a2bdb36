/*
 * Feeds a piece to OpenCSD. ETMv4 goes in packet by packet, beside our own parser, because OpenCSD
 * says nothing when atoms or addresses make no sense with the code, nor how much damage it skipped.
 */
#include "decode/flow/engine/opencsd.h"

#include "decode/flow/engine/exceptions.h"
#include "decode/flow/engine/opencsd_elements.h"
#include "decode/flow/stream/source.h"

struct opencsd {
	struct elements elements;
	struct tree tree;

	struct etm4_parser parser;
	const uint8_t *fed; /* up to here */
	uint64_t atoms;     /* parsed, and not yet fed */
	bool seeks_sync;
	bool history_is_sure;
	bool awaits_exception_address;
	bool returns_are_flushed; /* since the last atom */
	bool address_is_free;     /* after a Trace On, it may be anywhere */
	uint8_t context;          /* the first byte of the last one, or 0 */
};

struct error *opencsd_new(struct decoding *decoding, uint32_t source, struct opencsd **result)
{
	AUTO_FREE struct opencsd *opencsd = calloc(1, sizeof *opencsd);

	TRY_ALLOC(opencsd);
	opencsd->elements.decoding = decoding;
	opencsd->elements.source = &decoding->recording->sources.items[source];
	struct tree_callbacks callbacks = elements_callbacks(&opencsd->elements);

	TRY(tree_open(opencsd->elements.source, &callbacks, &opencsd->tree));
	*result = TAKE(opencsd);
	return NULL;
}

void opencsd_free(struct opencsd *opencsd)
{
	if (opencsd)
		tree_close(&opencsd->tree);
	free(opencsd);
}

static struct piece *piece_of(struct opencsd *opencsd)
{
	return opencsd->elements.builder.piece;
}

static void inject(struct opencsd *opencsd, const uint8_t *packets, size_t size)
{
	tree_feed(&opencsd->tree, INJECTED_INDEX, packets, size, NULL);
}

/*
 * OpenCSD holds back all that follows the last atom or exception, and drops most of it at an
 * overflow or the end. An exception at a branch's target lets it out, and reads no code.
 */
static void release(struct opencsd *opencsd)
{
	static const uint8_t exception[] = { ETM4_EXCEPTION,
					     ETM4_EXCEPTION_AT_TARGET | EXCEPTION_IRQ << 1,
					     ETM4_ADDRESS_MATCH };
	/* Without it, a return whose target is still due would pop an empty return stack. */
	static const uint8_t address[] = { ETM4_ADDRESS_MATCH };

	if (source_is_plain(opencsd->elements.source) && !opencsd->awaits_exception_address) {
		inject(opencsd, address, sizeof address);
		inject(opencsd, exception, sizeof exception);
	}
}

static void flush(struct opencsd *opencsd)
{
	release(opencsd);
	tree_finish(&opencsd->tree);
}

/* A reset leaves OpenCSD's last address in place. This replaces it with one that has no code. */
static void restart(struct opencsd *opencsd)
{
	/* clang-format off */
	static const uint8_t nowhere[] = {
		[ETM4_SYNC_SIZE - 1] = 0x80, ETM4_TRACE_INFO, 0,
		ETM4_CONTEXT_ADDRESS_64, 0, 0, 0, 0, 0, 0, 0, 0, ETM4_CONTEXT_64BIT, 0xff,
	};
	/* clang-format on */
	struct elements *elements = &opencsd->elements;
	bool is_etm4 = source_is_etm4(elements->source);

	elements->muted = true;
	tree_reset(&opencsd->tree);
	if (source_is_plain(elements->source)) {
		inject(opencsd, nowhere, sizeof nowhere);
		tree_reset(&opencsd->tree);
	}
	elements->muted = false;
	elements->has_context_id = elements->has_vmid = !is_etm4;
	elements->may_pass_branches = false;
	elements_reset(elements);
	opencsd->atoms = opencsd->context = 0;
	opencsd->awaits_exception_address = opencsd->history_is_sure = opencsd->seeks_sync = false;
}

static bool feed_up_to(struct opencsd *opencsd, const uint8_t *end)
{
	const uint8_t *from = opencsd->fed;

	opencsd->fed = end;
	return tree_feed(&opencsd->tree, from - piece_of(opencsd)->bytes.items, from, end - from,
			 NULL);
}

static void contradict(struct opencsd *opencsd, enum trace_error trace_error, uint64_t address)
{
	builder_trace_error(&opencsd->elements.builder, trace_error, address, 0);
	opencsd->elements.expected = opencsd->elements.branch = UNKNOWN_ADDRESS;
}

/* Atoms that give no range, after an indirect branch, came where its target should have. */
static bool feed_atoms(struct opencsd *opencsd, const uint8_t *end)
{
	struct elements *elements = &opencsd->elements;
	uint64_t wanted = elements->ranges + opencsd->atoms;

	if (!opencsd->atoms)
		return true;
	opencsd->atoms = 0;
	opencsd->address_is_free = opencsd->returns_are_flushed = false;
	if (!feed_up_to(opencsd, end))
		return false;
	if (source_is_plain(elements->source) && elements->ranges < wanted &&
	    elements->branch != UNKNOWN_ADDRESS)
		contradict(opencsd, TRACE_ERROR_NO_TARGET, elements->branch);
	return true;
}

static void check_address(struct opencsd *opencsd, uint64_t address)
{
	struct elements *elements = &opencsd->elements;
	bool can_tell = source_is_plain(elements->source) && opencsd->history_is_sure &&
			!opencsd->address_is_free && elements->expected != UNKNOWN_ADDRESS;
	/* An exception comes at the expected address or further on. */
	bool fits = opencsd->awaits_exception_address ? address >= elements->expected
						      : address == elements->expected;

	if (can_tell && !fits)
		contradict(opencsd, TRACE_ERROR_STRAY_ADDRESS, elements->expected);
	elements->expected = elements->branch = UNKNOWN_ADDRESS;
	opencsd->awaits_exception_address = false;
}

static void note_other(struct opencsd *opencsd, uint8_t header)
{
	struct piece *piece = piece_of(opencsd);

	if (header == ETM4_INSTRUMENTATION)
		piece->quirks |= QUIRK_INSTRUMENTATION;
	else if (header >= ETM4_Q && header < ETM4_SOURCE_MATCH)
		piece->quirks |= QUIRK_Q;
	else if (header >= ETM4_CYCLES_2 && header < ETM4_COMMIT &&
		 opencsd->parser.format.speculates)
		piece->quirks |= QUIRK_COMMIT_IN_CYCLES;
	if (header >= ETM4_Q) {
		opencsd->returns_are_flushed = false;
		opencsd->history_is_sure = false;
		opencsd->elements.may_pass_branches = true;
	}
	opencsd->address_is_free = true;
}

static void note_packet(struct opencsd *opencsd, enum etm4_kind kind,
			const struct etm4_packet *packet)
{
	if (packet->has_context) {
		opencsd->context = packet->context;
		opencsd->elements.is_a64 = packet->context & ETM4_CONTEXT_64BIT;
		opencsd->elements.has_context_id |= packet->context & ETM4_CONTEXT_HAS_ID;
		opencsd->elements.has_vmid |= packet->context & ETM4_CONTEXT_HAS_VMID;
	}
	if (kind == ETM4_IS_ADDRESS) {
		if (opencsd->awaits_exception_address)
			opencsd->elements.exception_target = exception_target(opencsd->parser);
		check_address(opencsd, packet->value);
	} else if (kind == ETM4_IS_EXCEPTION) {
		opencsd->elements.exception_offset = packet->start - piece_of(opencsd)->bytes.items;
		opencsd->awaits_exception_address = true;
	} else if (kind == ETM4_IS_TRACE_INFO) {
		opencsd->history_is_sure = opencsd->returns_are_flushed = true;
		opencsd->elements.return_depth = 0;
	} else if (kind == ETM4_IS_TRACE_ON) {
		opencsd->address_is_free = opencsd->returns_are_flushed = true;
	} else if (kind == ETM4_IS_OVERFLOW) {
		opencsd->awaits_exception_address = false;
		opencsd->context = 0;
	} else if (kind == ETM4_IS_OTHER) {
		note_other(opencsd, *packet->start);
	}
}

/*
 * A timestamp or a Trace On can change which code the thread has. OpenCSD reports them only after
 * it has read the next block, unless a context lies between: so repeat the context.
 */
static void let_view_change(struct opencsd *opencsd)
{
	const struct elements *elements = &opencsd->elements;
	uint8_t context[] = { ETM4_CONTEXT,
			      opencsd->context & ~(ETM4_CONTEXT_HAS_ID | ETM4_CONTEXT_HAS_VMID) };

	if (elements->decoding->recording->kind == INPUT_PERF_DATA &&
	    source_is_plain(elements->source) && opencsd->context & ETM4_CONTEXT_64BIT)
		inject(opencsd, context, sizeof context);
}

/* An exception's address comes next, after a context at most. OpenCSD can crash on anything else.
 */
static bool is_in_sequence(const struct opencsd *opencsd, enum etm4_kind kind)
{
	return kind != ETM4_IS_INVALID &&
	       (!opencsd->awaits_exception_address || kind == ETM4_IS_ADDRESS ||
		kind == ETM4_IS_CONTEXT || kind == ETM4_IS_OVERFLOW || kind == ETM4_IS_END);
}

/* Goes on at the first synchronisation from `from` on that OpenCSD has not been given. */
static void skip_damage(struct opencsd *opencsd, const uint8_t *from)
{
	struct etm4_parser *parser = &opencsd->parser;
	const uint8_t *sync = etm4_find_sync(MAX(from, opencsd->fed), parser->end);

	parser->next = opencsd->fed = sync ?: parser->end;
	if (parser->next > from || !opencsd->seeks_sync)
		builder_trace_error(&opencsd->elements.builder, TRACE_ERROR_BAD_PACKET,
				    UNKNOWN_ADDRESS, parser->next - from);
	restart(opencsd);
	opencsd->seeks_sync = !sync;
}

/* OpenCSD would look for the address of a tail-chained exception in the code. */
static void mark_tail_chain(struct opencsd *opencsd, struct etm4_packet *packet)
{
	struct piece *piece = piece_of(opencsd);
	uint8_t *info = piece->bytes.items + (packet->start - piece->bytes.items) + 1;
	struct etm4_parser ahead = opencsd->parser;
	struct etm4_packet address;

	if (etm4_parse(&ahead, &address) == ETM4_IS_ADDRESS &&
	    is_tail_chain(opencsd->elements.source, address.value)) {
		*info = (*info & ~1) | ETM4_EXCEPTION_AT_TARGET;
		packet->at_target = true;
	}
}

/*
 * OpenCSD 1.3.3 pops its return stack at any exception after an indirect branch, though one at the
 * target gives the address itself. An address stops that, and three of these leave the history as
 * it was. False where it would pop an empty stack, and crash.
 */
static bool prepare_exception(struct opencsd *opencsd, struct etm4_packet *packet)
{
	static const uint8_t oldest = ETM4_ADDRESS_MATCH + ETM4_HISTORY_SIZE - 1;
	struct elements *elements = &opencsd->elements;

	mark_tail_chain(opencsd, packet);
	if (!source_has_return_stack(elements->source) || opencsd->returns_are_flushed ||
	    elements->branch == UNKNOWN_ADDRESS)
		return true;
	if (!packet->at_target)
		return elements->return_depth && elements->return_depth--;
	for (int i = 0; i < ETM4_HISTORY_SIZE; i++)
		inject(opencsd, &oldest, sizeof oldest);
	return true;
}

/* False at damage. */
static bool feed_packet(struct opencsd *opencsd, enum etm4_kind kind, struct etm4_packet *packet)
{
	if (kind == ETM4_IS_END || !is_in_sequence(opencsd, kind) ||
	    (kind == ETM4_IS_EXCEPTION && !prepare_exception(opencsd, packet))) {
		flush(opencsd);
		return false;
	}
	if (kind == ETM4_IS_OVERFLOW)
		release(opencsd);
	note_packet(opencsd, kind, packet);
	if (!feed_up_to(opencsd, opencsd->parser.next))
		return false;
	if (kind == ETM4_IS_OVERFLOW)
		builder_trace_error(&opencsd->elements.builder, TRACE_ERROR_OVERFLOW,
				    UNKNOWN_ADDRESS, 0);
	if (kind == ETM4_IS_TIMESTAMP || kind == ETM4_IS_TRACE_ON)
		let_view_change(opencsd);
	return true;
}

static void feed_etm4(struct opencsd *opencsd)
{
	struct etm4_parser *parser = &opencsd->parser;
	struct etm4_packet packet;

	if (opencsd->seeks_sync)
		skip_damage(opencsd, parser->next);
	while (!opencsd->elements.error) {
		enum etm4_kind kind = etm4_parse(parser, &packet);

		if (kind == ETM4_IS_ATOMS && is_in_sequence(opencsd, kind)) {
			opencsd->atoms += etm4_atom_count(packet.value);
			continue;
		}
		bool fed = feed_atoms(opencsd, packet.start);
		/* Only the end of a chunk may cut a packet. */
		bool is_over = kind == ETM4_IS_END &&
			       (parser->next == parser->end || piece_of(opencsd)->last);

		if (fed && is_over)
			return;
		if (!fed || !feed_packet(opencsd, kind, &packet))
			skip_damage(opencsd, packet.start);
	}
}

static void feed_other(struct opencsd *opencsd)
{
	const struct piece *piece = piece_of(opencsd);

	for (size_t at = 0, used; at < piece->bytes.count; at += MAX(used, 1)) {
		if (tree_feed(&opencsd->tree, at, piece->bytes.items + at, piece->bytes.count - at,
			      &used))
			return;
		builder_trace_error(&opencsd->elements.builder, TRACE_ERROR_BAD_PACKET,
				    UNKNOWN_ADDRESS, 0);
		restart(opencsd);
	}
}

static void feed(struct opencsd *opencsd, struct piece *piece)
{
	const struct source *source = opencsd->elements.source;

	opencsd->elements.exception_offset = SIZE_MAX;
	if (!piece->continues) {
		restart(opencsd);
		opencsd->parser = (struct etm4_parser){ 0 };
	}
	if (source_is_etm4(source)) {
		opencsd->parser.format = source_format(source);
		opencsd->parser.next = opencsd->fed = piece->bytes.items;
		opencsd->parser.end = piece->bytes.items + piece->bytes.count;
		feed_etm4(opencsd);
	} else {
		feed_other(opencsd);
	}
	if (!piece->open_ended)
		flush(opencsd);
}

struct error *opencsd_decode(struct opencsd *opencsd, struct piece *piece)
{
	struct elements *elements = &opencsd->elements;

	builder_begin(&elements->builder, elements->decoding, piece);
	if (opencsd->tree.handle)
		feed(opencsd, piece);
	else
		builder_trace_error(&elements->builder, TRACE_ERROR_UNSUPPORTED, UNKNOWN_ADDRESS,
				    piece->bytes.count);
	struct error *error = builder_end(&elements->builder);

	if (error)
		error_free(TAKE(elements->error));
	return error ?: TAKE(elements->error);
}
