/* Makes a hop by following links, a packet at a time for as long as its stretches fit. */
#include "decode/flow/engine/stretch_hop.h"

static void keep_hop(struct stretch_hop *own, const struct stretch_hop *hop)
{
	struct stretch_hop *beside = slot_beside(own);

	/* What runs most was most likely met first. */
	if (own->place && !beside->place) {
		*beside = *hop;
		return;
	}
	if (own->place)
		*beside = *own;
	*own = *hop;
}

enum extension {
	EXTENDED,
	FULL,
	NOT_LEARNT, /* an atom has no link, or a block up to the next is not learnt */
};

/* Adds a packet of atoms to a hop. */
static enum extension extend_hop(struct stretch_hop *hop, const struct link *links,
				 const struct exit_entry *exits, uint32_t header)
{
	uint32_t place = shape_place(hop->shape), count = shape_count(hop->shape);
	uint32_t insns = hop->insns, exit = 0;

	for (uint32_t atoms = etm4_atoms[header - ETM4_FIRST_ATOM]; atoms != NO_ATOMS;
	     atoms >>= 1) {
		exit = place | (atoms & 1);
		place = __atomic_load_n(&links[exit].next, __ATOMIC_ACQUIRE);
		if (!place || !exit_advance(&exits[exit]))
			return NOT_LEARNT;
		insns += links[exit].insns;
		if (place == PLACE_AWAITS_TARGET)
			continue;
		if (!exit_advance(&exits[place]))
			return NOT_LEARNT;
		if (exits[exit].key == exits[place].plain_key)
			continue;
		if (count == MOST_HOP_STRETCHES)
			return FULL;
		hop->stretches[count++] = (struct stretch){ exit, place, insns };
	}
	hop->insns = insns;
	hop->shape = shape_of(count, 0, place);
	hop->last_exit = exit;
	hop->last_key = exits[exit].key;
	return EXTENDED;
}

bool stretch_hop_learn(struct stretch_hop *hops, const struct loop *loop,
		       const struct exit_entry *exits)
{
	const uint8_t *next = loop->parser.next;
	const uint32_t place = loop->at.exit;
	const struct row row = row_at(next);
	struct stretch_hop learnt = { place, row.packets, .shape = shape_of(0, 0, place) };
	enum extension extension = EXTENDED;

	if (!exit_advance(&exits[place]))
		return false;
	learnt.plain_key = exits[place].plain_key;
	while (next < row.end &&
	       (extension = extend_hop(&learnt, loop->links, exits, *next)) == EXTENDED)
		next++;
	if (extension == NOT_LEARNT || next == loop->parser.next)
		return false;
	learnt.shape |= shape_of(0, row.end - next, PLACE_AWAITS_TARGET);
	keep_hop(slot_of(hops, place, row), &learnt);
	return true;
}
