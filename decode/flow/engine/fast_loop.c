/* Nearly all of a decode's time is spent here. Everything rare is left to the caller. */
#include "decode/flow/engine/fast_loop.h"

#define LONGEST_ADDRESS_SIZE 9
#define HEADER_BITS 6 /* that tell the atom packets apart */

typedef uint32_t four_words __attribute__((vector_size(16)));

/* The multiplier is odd, so the low bits tell the header, and then the rest tells the place. */
static inline uint32_t hop_key(uint32_t place, uint32_t header)
{
	return (place << (HEADER_BITS - 1)) + header * 0x4f1bbU;
}

static inline struct hop *hop_slot(struct hop *hops, uint32_t key)
{
	return &hops[key >> HEADER_BITS & ((1 << HOP_BITS) - 1)];
}

/* False unless all the atoms have links. */
static bool learn_hop(struct hop *hops, const struct link *links, uint32_t place, uint32_t header)
{
	struct hop learnt = { .key = hop_key(place, header) };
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
		*hop_slot(hops, learnt.key) = learnt;
	return insns <= UINT16_MAX;
}

/* Writes as many ranges as a hop can have, since a loop over its own would be mispredicted. */
static inline void put_hop(struct range *out, const struct hop *hop, four_words mapping)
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
static inline void follow_links(struct loop *loop)
{
	/* Copies, so that the stores of ranges cannot be thought to change them. */
	const struct link *const links = loop->links;
	struct range *out = loop->out;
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
	loop->out = out;
	loop->insns = insns;
}

static inline uint64_t load_64(const uint8_t *bytes)
{
	uint64_t word;

	memcpy(&word, bytes, sizeof word);
	return le64toh(word);
}

static inline uint64_t long_address(uint64_t payload)
{
	return payload >> 16 << 16 | (payload & 0x7f00) << 1 | (payload & 0x7f) << 2;
}

/* Goes on for as long as the packets are hops and cached targets. */
static inline enum loop_stop take_hops(struct loop *loop)
{
	const uint8_t *next = loop->parser.next;
	uint64_t *const history = loop->parser.history;
	uint64_t newest = history[0];
	const struct target *const targets = loop->targets;
	struct hop *const hops = loop->hops;
	struct range *out = loop->out;
	uint64_t insns = loop->insns;
	uint32_t place = loop->at.exit;
	four_words mapping = (four_words){ 0 } + loop->at.mapping;
	enum loop_stop stop = STOP_AT_PACKET;

	for (;;) {
		/* The padding is no atom and no address, so the end needs no test of its own. */
		uint32_t header = *next;

		if (header >= ETM4_FIRST_ATOM) {
			const uint32_t key = hop_key(place, header);
			const struct hop *hop = hop_slot(hops, key);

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
		if (unlikely(place != PLACE_AWAITS_TARGET ||
			     loop->parser.end - next < LONGEST_ADDRESS_SIZE))
			break;
		uint64_t payload = load_64(next + 1), address;

		if (header == ETM4_ADDRESS_SHORT) {
			/* Whether a second byte follows is unpredictable: do not branch on it. */
			uint64_t is_long = payload >> 7 & 1;
			uint64_t sent = 0x1ff | (-is_long & 0x1fe00);
			uint64_t bits = (payload & 0x7f) << 2 | (payload & 0xff00) << 1;

			address = newest ^ ((newest ^ bits) & sent);
			next += 2 + is_long;
		} else if (header - ETM4_ADDRESS_MATCH < ETM4_HISTORY_SIZE) {
			address = history[header - ETM4_ADDRESS_MATCH];
			next++;
		} else if (header == ETM4_ADDRESS_32) {
			address = newest >> 32 << 32 | long_address((uint32_t)payload);
			next += 1 + sizeof(uint32_t);
		} else if (header == ETM4_ADDRESS_64) {
			address = long_address(payload);
			next += 1 + sizeof(uint64_t);
		} else {
			break;
		}
		history[2] = history[1];
		__asm__("" ::: "memory"); /* one wide store would hold up the next packet's load */
		history[1] = newest;
		__asm__("" ::: "memory");
		history[0] = newest = address;
		const struct target *target = &targets[target_slot(address)];

		if (unlikely(target->address != address)) {
			stop = STOP_AT_TARGET;
			break;
		}
		place = target->range.exit;
		mapping = (four_words){ 0 } + target->range.mapping;
	}
	loop->parser.next = next;
	loop->at = (struct range){ place, mapping[0] };
	loop->out = out;
	loop->insns = insns;
	return stop;
}

enum loop_stop fast_loop(struct loop *loop)
{
	for (;;) {
		if (loop->atoms != NO_ATOMS)
			follow_links(loop);
		if (loop->atoms != NO_ATOMS)
			return STOP_AT_ATOM;
		enum loop_stop stop = take_hops(loop);

		if (stop != STOP_AT_ATOM)
			return stop;
		const uint32_t header = *loop->parser.next;
		const uint32_t atoms = etm4_atoms[header - ETM4_FIRST_ATOM];

		if (etm4_atom_count(atoms) > MOST_HOP_ATOMS ||
		    !learn_hop(loop->hops, loop->links, loop->at.exit, header)) {
			loop->atoms = atoms;
			loop->parser.next++;
		}
	}
}
