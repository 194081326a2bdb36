/* Nearly all of a decode's time is spent here. Everything rare is left to the caller. */
#include "decode/flow/engine/fast_loop.h"

#define ADDRESS_32_SIZE 5

/* A range is stored as one word, with the mapping already in place. */
static inline uint64_t word_of(struct range range)
{
	uint64_t word;

	memcpy(&word, &range, sizeof word);
	return word;
}

static inline uint32_t load_32(const uint8_t *bytes)
{
	uint32_t word;

	memcpy(&word, bytes, sizeof word);
	return le32toh(word);
}

enum loop_stop fast_loop(struct loop *loop)
{
	/* Copies, so that the stores of ranges cannot be thought to change them. */
	const uint8_t *next = loop->parser.next, *const end = loop->parser.end;
	uint64_t newest = loop->parser.history[0], older = loop->parser.history[1],
		 oldest = loop->parser.history[2];
	const struct link *const links = loop->links;
	const struct target *const targets = loop->targets;
	struct range *out = loop->out;
	uint64_t atoms = loop->atoms, insns = loop->insns;
	size_t place = loop->at.exit;
	uint32_t mapping = loop->at.mapping;
	enum loop_stop stop = STOP_AT_PACKET;

	for (;;) {
		while (atoms != NO_ATOMS) {
			/* The atom picks the column first: only one load then waits for the last.
			 */
			const struct link *column = links + (atoms & 1);

			__asm__("" : "+r"(column));
			uint32_t linked = __atomic_load_n(&column[place].next, __ATOMIC_ACQUIRE);
			uint64_t word = word_of((struct range){ place | (atoms & 1), mapping });

			if (unlikely(!linked)) {
				stop = STOP_AT_ATOM;
				goto stopped;
			}
			memcpy(out++, &word, sizeof word);
			insns += column[place].insns;
			place = linked;
			atoms >>= 1;
		}
		/* The padding is no atom and no address, so the end needs no test of its own. */
		uint8_t header = *next;

		if (header >= ETM4_FIRST_ATOM) {
			atoms = etm4_atoms[header - ETM4_FIRST_ATOM];
			next++;
			continue;
		}
		if (unlikely(place != PLACE_AWAITS_TARGET || end - next < ADDRESS_32_SIZE))
			break;
		uint32_t payload = load_32(next + 1);
		uint64_t address;

		if (header == ETM4_ADDRESS_SHORT) {
			/* Whether a second byte follows is unpredictable: do not branch on it. */
			uint32_t is_long = payload >> 7 & 1;
			uint64_t sent = 0x1ff | (-is_long & 0x1fe00);
			uint64_t bits = (payload & 0x7f) << 2 | (payload & 0xff00) << 1;

			address = (newest & ~sent) | (bits & sent);
			next += 2 + is_long;
		} else if ((uint8_t)(header - ETM4_ADDRESS_MATCH) < ETM4_HISTORY_SIZE) {
			address = header & 2 ? oldest : header & 1 ? older : newest;
			next++;
		} else if (header == ETM4_ADDRESS_32) {
			address = newest >> 32 << 32 | (payload & 0xffff0000) |
				  (payload & 0x7f00) << 1 | (payload & 0x7f) << 2;
			next += ADDRESS_32_SIZE;
		} else {
			break;
		}
		oldest = older;
		older = newest;
		newest = address;
		const struct target *target = &targets[target_slot(address)];

		if (unlikely(target->address != address)) {
			stop = STOP_AT_TARGET;
			break;
		}
		place = target->range.exit;
		mapping = target->range.mapping;
	}
stopped:
	loop->parser.next = next;
	loop->parser.history[0] = newest;
	loop->parser.history[1] = older;
	loop->parser.history[2] = oldest;
	loop->at = (struct range){ place, mapping };
	loop->atoms = atoms;
	loop->out = out;
	loop->insns = insns;
	return stop;
}
