/* All that the hot loop stops for: learning links and targets, and the rarer packets. */
#include "decode/flow/engine/fast.h"

#include "decode/flow/engine/builder.h"
#include "decode/flow/engine/exceptions.h"
#include "decode/flow/engine/hidden_loop.h"
#include "decode/flow/engine/range_loop.h"
#include "decode/flow/engine/return_stack.h"
#include "decode/flow/engine/stretch_loop.h"

/* Only a loop of blocks that are not learnt yet has more, and is then listed as ranges. */
#define MOST_STRETCHES_A_BYTE 2

/* It starts on a page of its own, so that no hop lies in two cache lines. */
struct fast {
	struct range_hop range_hops[1 << HOP_BITS];
	struct stretch_hop stretch_hops[1 << HOP_BITS];
	struct decoding *decoding;
	struct target_caches caches;
	struct target_cache *cache;

	/* Of the piece in hand. */
	struct piece *piece;
	const struct source *source;
	struct loop loop;
	struct range *out;
	struct abridger abridger; /* in place of `out`, if the builder has it */
	struct builder builder;
	struct return_stack returns;
	uint64_t no_code_address; /* for PLACE_NO_CODE and PLACE_BLIND */
	uint64_t early_address;   /* one that came before any context, or UNKNOWN_ADDRESS */
	bool has_context, heeds_timestamps;
	struct error *error;
};

struct error *fast_new(struct decoding *decoding, struct fast **fast)
{
	TRY(pages_reserve(sizeof **fast, 0, fast));
	(*fast)->decoding = decoding;
	return NULL;
}

void fast_free(struct fast *fast)
{
	pages_free(fast, sizeof *fast);
}

/* From here on, a function that returns false has given up, and may have set `error`. */
static bool holds(struct fast *fast, struct error *error)
{
	fast->error = error;
	return !error;
}

static const struct block *current_block(const struct fast *fast)
{
	return &fast->decoding->blocks.blocks[range_block(fast->loop.at)];
}

static const struct mapping *current_mapping(const struct fast *fast)
{
	return fast->decoding->tables.mappings[fast->loop.at.mapping];
}

static bool knows_address(const struct fast *fast)
{
	return fast->loop.at.exit >= PLACE_FIRST_BLOCK || fast->loop.at.exit == PLACE_NO_CODE;
}

static uint64_t current_address(const struct fast *fast)
{
	return fast->loop.at.exit < PLACE_FIRST_BLOCK
		       ? fast->no_code_address
		       : current_mapping(fast)->start + current_block(fast)->offset;
}

/* `target` is where to look first, and where to leave the answer. */
static bool go_by(struct fast *fast, uint64_t address, struct target *target)
{
	if (address % A64_SIZE ||
	    (target->address != address &&
	     !holds(fast, target_find(fast->decoding, fast->cache, address, target))))
		return false;
	if (target->address == address) {
		fast->loop.at = target->range;
	} else {
		fast->loop.at.exit = PLACE_NO_CODE;
		fast->no_code_address = address;
	}
	return true;
}

static bool go_to(struct fast *fast, uint64_t address)
{
	return go_by(fast, address, &fast->cache->targets[target_slot(address)]);
}

static void choose_cache(struct fast *fast)
{
	fast->cache = target_cache_of(&fast->caches, fast->builder.binder.view,
				      fast->loop.parser.format.waits_have_atoms);
	fast->loop.targets = fast->cache->targets;
}

/* The builder, with the loop's ranges handed over. */
static struct builder *builder_of(struct fast *fast)
{
	if (fast->builder.abridger)
		fast->piece->stretches.count = fast->abridger.out - fast->piece->stretches.items;
	else
		fast->piece->ranges.count = fast->out - fast->piece->ranges.items;
	fast->builder.insns += fast->loop.insns;
	fast->loop.insns = 0;
	return &fast->builder;
}

/* After the builder was told something that may change which code the thread has. */
static bool follow_view(struct fast *fast)
{
	if (likely(view_equal(fast->cache->view, fast->builder.binder.view)))
		return true;
	choose_cache(fast);
	return !knows_address(fast) || go_to(fast, current_address(fast));
}

static void emit(struct fast *fast, uint32_t exit)
{
	const struct range range = { exit, fast->loop.at.mapping };
	const uint32_t insns = fast->decoding->blocks.links[exit].insns;

	if (fast->builder.abridger)
		abridger_add(&fast->abridger, range, insns);
	else
		*fast->out++ = range;
	fast->loop.insns += insns;
}

static bool pop_return(struct fast *fast)
{
	uint64_t address;

	return return_stack_pop(&fast->returns, &address) && go_to(fast, address);
}

static void set_link(struct fast *fast, uint32_t exit, uint32_t next)
{
	__atomic_store_n(&fast->decoding->blocks.links[exit].next, next, __ATOMIC_RELEASE);
}

/* Follows an atom from a block by looking at the code, and links the exit if it can. */
static bool leave_block(struct fast *fast, bool taken)
{
	const struct block *block = current_block(fast);
	const struct mapping *mapping = current_mapping(fast);
	uint32_t exit = fast->loop.at.exit | taken;
	uint64_t after = mapping->start + block->offset + block->size, target = after;

	if (fast->decoding->blocks.flags[exit >> 1] & BLOCK_UNFINISHED)
		return false;
	if (block->ending ==
	    ENDING_NONE) { /* a barrier: its atom is no branch, so it has no link */
		emit(fast, fast->loop.at.exit);
		return go_to(fast, after);
	}
	if (!taken && !block->conditional)
		return false;
	emit(fast, exit);
	if (taken && fast->returns.enabled)
		return_stack_branch(&fast->returns, block->ending, after);
	if (!ending_is_direct(block->ending)) {
		fast->loop.at.exit = PLACE_AWAITS_TARGET;
		if (block->ending != ENDING_EXCEPTION_RETURN)
			set_link(fast, exit, PLACE_AWAITS_TARGET);
		else if (fast->source->protocol == PROTOCOL_ETE) /* which has no packet for it */
			builder_exception_return(builder_of(fast));
		return true;
	}
	if (taken) {
		const uint8_t *branch =
			mapping->region->bytes + block->offset + block->size - A64_SIZE;

		target += (int64_t)a64_classify(branch).displacement - A64_SIZE;
	}
	/* What is about to be linked would only push something useful out of the cache. */
	if (!(mapping_has_code(mapping, target)
		      ? go_by(fast, target, &(struct target){ .address = NO_TARGET })
		      : go_to(fast, target)))
		return false;
	/* Only a link within the region is true in every process that maps it. */
	if (fast->loop.at.exit >= PLACE_FIRST_BLOCK && fast->loop.at.mapping == mapping->index)
		set_link(fast, exit, fast->loop.at.exit);
	return true;
}

static bool follow_atom(struct fast *fast)
{
	struct loop *loop = &fast->loop;

	if (loop->at.exit == PLACE_AWAITS_TARGET && !pop_return(fast))
		return false;
	if (loop->at.exit >= PLACE_FIRST_BLOCK) {
		bool taken = loop->atoms & 1;

		loop->atoms >>= 1;
		return leave_block(fast, taken);
	}
	if (loop->at.exit == PLACE_NO_CODE) {
		builder_no_code(builder_of(fast), fast->no_code_address);
		loop->at.exit = PLACE_BLIND;
	}
	loop->atoms = NO_ATOMS;
	return loop->at.exit != PLACE_AWAITS_START;
}

/* With the return stack each call must be seen, so atoms bypass the hot loop. */
static bool follow_with_returns(struct fast *fast)
{
	struct loop *loop = &fast->loop;

	while (loop->atoms != NO_ATOMS) {
		uint32_t exit = loop->at.exit | (loop->atoms & 1);
		uint32_t linked = __atomic_load_n(&loop->links[exit].next, __ATOMIC_ACQUIRE);

		if (!linked) {
			if (!follow_atom(fast))
				return false;
			continue;
		}
		const struct block *block = current_block(fast);

		if (block->ending != ENDING_JUMP)
			return_stack_branch(&fast->returns, block->ending,
					    current_address(fast) + block->size);
		emit(fast, exit);
		loop->at.exit = linked;
		loop->atoms >>= 1;
	}
	return true;
}

static bool on_context(struct fast *fast, const struct etm4_packet *packet)
{
	struct context context = context_of_packet(packet);

	if (!context.is_64bit)
		return false;
	builder_context(builder_of(fast), packet->start - fast->piece->bytes.items, &context);
	uint64_t early = fast->early_address;

	fast->has_context = true;
	fast->early_address = UNKNOWN_ADDRESS;
	if (!follow_view(fast))
		return false;
	if (early == UNKNOWN_ADDRESS || *packet->start != ETM4_CONTEXT)
		return true;
	return go_to(fast, early);
}

static bool on_address(struct fast *fast, const struct etm4_packet *packet)
{
	if (packet->thumb || (packet->has_context && !on_context(fast, packet)))
		return false;
	fast->returns.pop_is_due = fast->returns.is_shut = false;
	if (!fast->has_context) { /* atoms mean nothing until one comes */
		fast->early_address = packet->value;
		return true;
	}
	if (fast->loop.at.exit >= PLACE_FIRST_BLOCK)
		return packet->value == current_address(fast);
	if (fast->loop.at.exit == PLACE_NO_CODE && packet->value != fast->no_code_address)
		return false;
	return go_to(fast, packet->value);
}

/* Emits the instructions from the current address up to an exception's. */
static bool run_up_to(struct fast *fast, uint64_t address)
{
	uint32_t place = fast->loop.at.exit, index;

	if (!knows_address(fast) && place != PLACE_BLIND)
		return false;
	uint64_t start = current_address(fast);

	if (place < PLACE_FIRST_BLOCK) {
		if (address > start)
			builder_no_code(builder_of(fast), start);
		return address >= start || place == PLACE_BLIND;
	}
	struct block part = *current_block(fast);
	bool unfinished = fast->decoding->blocks.flags[place >> 1] & BLOCK_UNFINISHED;

	if (address < start || address - start > part.size - (unfinished ? 0 : A64_SIZE))
		return false;
	if (address == start)
		return true;
	part.size = address - start;
	part.insns = part.size / A64_SIZE;
	part.ending = ENDING_NONE;
	part.conditional = false;
	if (!holds(fast, blocks_intern(&fast->decoding->blocks, current_mapping(fast)->region,
				       &part, &index)))
		return false;
	emit(fast, 2 * index);
	return true;
}

static bool on_exception(struct fast *fast, const struct etm4_packet *packet)
{
	struct etm4_packet address;

	if (etm4_parse(&fast->loop.parser, &address) != ETM4_IS_ADDRESS || address.thumb ||
	    !fast->has_context)
		return false;
	/* At a branch's target, the exception's address takes the place of the return stack's. */
	fast->returns.pop_is_due &= !packet->at_target;
	if (fast->returns.pop_is_due && !pop_return(fast))
		return false;
	if (packet->at_target && knows_address(fast) && address.value < current_address(fast))
		return false;
	address.start = packet->start;
	if (address.has_context && (!packet->at_target || !on_context(fast, &address)))
		return false;
	if (!packet->at_target && !run_up_to(fast, address.value))
		return false;
	builder_exception(builder_of(fast),
			  (struct exception){ .number = packet->value,
					      .address = address.value,
					      .target = exception_target(fast->loop.parser) });
	fast->loop.at.exit = PLACE_AWAITS_START;
	return true;
}

static bool on_timestamp(struct fast *fast, const struct etm4_packet *packet)
{
	if (!fast->heeds_timestamps)
		return true;
	if (fast->source->etm4.configr & TRCCONFIGR_CYCLES)
		builder_cycles(builder_of(fast), packet->cycles);
	builder_timestamp(builder_of(fast), packet->start - fast->piece->bytes.items,
			  packet->value);
	return follow_view(fast);
}

static bool on_trace_on(struct fast *fast, const struct etm4_packet *packet)
{
	builder_trace_on(builder_of(fast), packet->start - fast->piece->bytes.items);
	if (fast->has_context)
		fast->loop.at.exit = PLACE_AWAITS_START;
	return_stack_empty(&fast->returns);
	return follow_view(fast);
}

/* Decoding starts at a synchronisation, with nothing known. */
static bool synchronise(struct fast *fast)
{
	struct etm4_parser *parser = &fast->loop.parser;
	struct etm4_packet packet;

	fast->loop.at.exit = PLACE_UNSYNCHRONISED;
	fast->early_address = UNKNOWN_ADDRESS;
	fast->has_context = false;
	return_stack_empty(&fast->returns);
	if (parser->next == parser->end)
		return true;
	if (etm4_parse(parser, &packet) != ETM4_IS_SYNC)
		return false;
	return etm4_parse(parser, &packet) == ETM4_IS_TRACE_INFO && packet.is_plain;
}

static bool on_packet(struct fast *fast, enum etm4_kind kind, const struct etm4_packet *packet)
{
	switch (kind) {
	case ETM4_IS_ATOMS:
		fast->loop.atoms = packet->value;
		return follow_with_returns(fast);
	case ETM4_IS_ADDRESS:
		return on_address(fast, packet);
	case ETM4_IS_CONTEXT:
		return on_context(fast, packet);
	case ETM4_IS_EXCEPTION:
		return on_exception(fast, packet);
	case ETM4_IS_TIMESTAMP:
		return on_timestamp(fast, packet);
	case ETM4_IS_TRACE_ON:
		return on_trace_on(fast, packet);
	case ETM4_IS_TRACE_INFO:
		return_stack_empty(&fast->returns);
		fast->returns.is_shut = true;
		return packet->is_plain;
	case ETM4_IS_EXCEPTION_RETURN:
		builder_exception_return(builder_of(fast));
		return true;
	case ETM4_IS_CYCLES:
		builder_cycles(builder_of(fast), packet->cycles);
		return true;
	case ETM4_IS_TIMESTAMP_MARKER:
		fast->heeds_timestamps = true;
		return true;
	case ETM4_IS_OVERFLOW: /* no error, and common on a busy core */
		builder_trace_error(builder_of(fast), TRACE_ERROR_OVERFLOW, UNKNOWN_ADDRESS, 0);
		return synchronise(fast);
	case ETM4_IS_SYNC:
	case ETM4_IS_IGNORED:
		return true;
	default:
		return false;
	}
}

static enum loop_stop run_hot_loop(struct fast *fast)
{
	if (fast->returns.enabled)
		return STOP_AT_PACKET;
	if (fast->loop.at.exit == PLACE_BLIND && builder_repeats_hidden_address(builder_of(fast))) {
		hidden_loop(&fast->loop.parser, fast->cache, &fast->no_code_address);
		return STOP_AT_PACKET;
	}
	return fast->builder.abridger
		       ? stretch_loop(&fast->loop, fast->stretch_hops, &fast->abridger)
		       : range_loop(&fast->loop, fast->range_hops, &fast->out);
}

static bool run(struct fast *fast)
{
	struct etm4_parser *parser = &fast->loop.parser;
	struct etm4_packet packet;

	for (bool going = synchronise(fast); going;) {
		enum loop_stop stop = run_hot_loop(fast);

		if (fast->builder.abridger && fast->abridger.out > fast->abridger.limit)
			return false;
		if (stop == STOP_AT_ATOM) {
			going = follow_atom(fast);
		} else if (stop == STOP_AT_TARGET) {
			going = go_to(fast, parser->history[0]);
		} else {
			enum etm4_kind kind = etm4_parse(parser, &packet);

			/* A chunk may end inside a packet; a cut never does. */
			if (kind == ETM4_IS_END)
				return parser->next == parser->end || fast->piece->last;
			going = on_packet(fast, kind, &packet);
		}
	}
	return false;
}

/* Room for the most that the bytes can give, so that the loops never check. */
static struct error *make_room(struct fast *fast, bool abridges)
{
	struct piece *piece = fast->piece;
	const size_t bytes = piece->bytes.count, limit = MOST_STRETCHES_A_BYTE * bytes;

	if (!abridges) {
		TRY(piece_reserve_ranges(piece, ETM4_MOST_ATOMS * bytes + 1));
		fast->out = piece->ranges.items;
		return NULL;
	}
	TRY(piece_reserve_stretches(piece, limit + (MOST_HOP_STRETCHES + 1) * bytes +
						   2 * ETM4_MOST_ATOMS));
	fast->abridger = (struct abridger){ fast->decoding->digester.exits, piece->stretches.items,
					    .limit = piece->stretches.items + limit };
	return NULL;
}

static struct error *try_piece(struct fast *fast, bool abridges)
{
	struct piece *piece = fast->piece;

	TRY(make_room(fast, abridges));
	builder_begin(&fast->builder, fast->decoding, piece);
	fast->builder.abridger = abridges ? &fast->abridger : NULL;
	fast->loop = (struct loop){
		.parser = { piece->bytes.items, piece->bytes.items + piece->bytes.count,
			    .format = source_format(fast->source) },
		.atoms = NO_ATOMS,
		.links = fast->decoding->blocks.links,
	};
	fast->returns = (struct return_stack){ .enabled = source_has_return_stack(fast->source) };
	fast->heeds_timestamps = !fast->loop.parser.format.marks_timestamps;
	choose_cache(fast);
	piece->by_fast_path = run(fast);
	struct error *error = builder_end(builder_of(fast));

	piece->by_fast_path &= !(abridges && fast->builder.needs_ranges);
	if (error)
		error_free(TAKE(fast->error));
	return error ?: TAKE(fast->error);
}

struct error *fast_decode(struct fast *fast, struct piece *piece)
{
	fast->piece = piece;
	fast->source = &fast->decoding->recording->sources.items[piece->source];
	piece->by_fast_path = false;
	if (!source_is_plain(fast->source) || piece->continues || piece->open_ended)
		return NULL;
	/* If the piece before needed its ranges, this one most likely does. */
	if (fast->decoding->digester.exits && !fast->builder.needs_ranges)
		TRY(try_piece(fast, true));
	return piece->by_fast_path ? NULL : try_piece(fast, false);
}
