/* Most of a decode's time is spent here. Everything rare is left to the caller. */
#include "decode/flow/engine/range_loop.h"

typedef uint32_t four_words __attribute__((vector_size(16)));

/* False unless all the atoms have links. */
static bool learn_hop(struct range_hop *hops, const struct link *links, uint32_t place,
		      uint32_t header)
{
	struct range_hop learnt = { .key = hop_key(hop_base(place), header) };
	uint64_t insns = 0;

	for (uint32_t atoms = etm4_atoms[header - ETM4_FIRST_ATOM]; atoms != NO_ATOMS;
	     atoms >>= 1) {
		uint32_t exit = learnt.exits[learnt.count++] = place | (atoms & 1);

		place = __atomic_load_n(&links[exit].next, __ATOMIC_ACQUIRE);
		if (!place)
			return false;
		insns += links[exit].insns;
	}
	learnt.place = place;
	learnt.insns = insns;
	if (insns <= UINT16_MAX)
		memcpy((char *)hops + hop_offset(learnt.key, sizeof learnt), &learnt,
		       sizeof learnt);
	return insns <= UINT16_MAX;
}

/* Writes as many ranges as a hop can have, since a loop over its own would be mispredicted. */
static inline void put_hop(struct range *out, const struct range_hop *hop, four_words mapping)
{
	four_words early, late;

	memcpy(&early, &hop->exits[0], sizeof early);
	memcpy(&late, &hop->exits[1], sizeof late);
	const four_words first = __builtin_shufflevector(early, mapping, 0, 4, 1, 5);
	const four_words second = __builtin_shufflevector(early, mapping, 2, 6, 3, 7);
	const four_words last = __builtin_shufflevector(late, mapping, 2, 6, 3, 7);

	memcpy(out, &first, sizeof first);
	memcpy(out + 2, &second, sizeof second);
	memcpy(out + 3, &last, sizeof last);
}

/* Follows the atoms one by one, until none is left or the next has no link. */
static inline void follow_links(struct loop *loop, struct range **ranges)
{
	/* Copies, so that the stores of ranges cannot be thought to change them. */
	const struct link *const links = loop->links;
	struct range *out = *ranges;
	uint64_t atoms = loop->atoms, insns = loop->insns;
	struct range at = loop->at;

	for (; atoms != NO_ATOMS; atoms >>= 1) {
		/* The atom picks the column first: only one load then waits for the last. */
		const struct link *column = links + (atoms & 1);

		__asm__("" : "+r"(column));
		uint32_t linked = __atomic_load_n(&column[at.exit].next, __ATOMIC_ACQUIRE);

		if (unlikely(!linked))
			break;
		*out++ = (struct range){ at.exit | (atoms & 1), at.mapping };
		insns += column[at.exit].insns;
		at.exit = linked;
	}
	loop->at = at;
	loop->atoms = atoms;
	*ranges = out;
	loop->insns = insns;
}

/* Goes on for as long as the packets are hops and cached targets. */
static inline enum loop_stop take_hops(struct loop *loop, const struct range_hop *hops,
				       struct range **ranges)
{
	const uint8_t *next = loop->parser.next;
	const struct target *const targets = loop->targets;
	struct range *out = *ranges;
	uint64_t insns = loop->insns;
	uint32_t place = loop->at.exit;
	four_words mapping = (four_words){ 0 } + loop->at.mapping;
	enum loop_stop stop = STOP_AT_PACKET;

	for (;;) {
		uint32_t header = *next;

		if (header >= ETM4_FIRST_ATOM) {
			const uint32_t key = hop_key(hop_base(place), header);
			const struct range_hop *hop =
				(const void *)((const char *)hops + hop_offset(key, sizeof *hop));

			if (unlikely(hop->key != key)) {
				stop = STOP_AT_ATOM;
				break;
			}
			place = hop->place;
			insns += hop->insns;
			const size_t count = hop->count;

			put_hop(out, hop, mapping);
			out += count;
			next++;
			continue;
		}
		uint64_t address;
		const uint8_t *after = read_address(next, loop->parser.history, &address);

		if (unlikely(place != PLACE_AWAITS_TARGET || !after || after > loop->parser.end))
			break;
		const struct target *target = &targets[target_slot(address)];

		next = after;
		push_address(loop->parser.history, address);
		if (unlikely(target->address != address)) {
			stop = STOP_AT_TARGET;
			break;
		}
		place = target->range.exit;
		mapping = (four_words){ 0 } + target->range.mapping;
	}
	loop->parser.next = next;
	loop->at = (struct range){ place, mapping[0] };
	*ranges = out;
	loop->insns = insns;
	return stop;
}

enum loop_stop range_loop(struct loop *loop, struct range_hop *hops, struct range **out)
{
	for (;;) {
		if (loop->atoms != NO_ATOMS)
			follow_links(loop, out);
		if (loop->atoms != NO_ATOMS)
			return STOP_AT_ATOM;
		enum loop_stop stop = take_hops(loop, hops, out);

		if (stop != STOP_AT_ATOM)
			return stop;
		const uint32_t header = *loop->parser.next;
		const uint32_t atoms = etm4_atoms[header - ETM4_FIRST_ATOM];

		if (etm4_atom_count(atoms) > MOST_HOP_ATOMS ||
		    !learn_hop(hops, loop->links, loop->at.exit, header)) {
			loop->atoms = atoms;
			loop->parser.next++;
		}
	}
}
