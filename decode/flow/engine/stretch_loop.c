/* Most of a report's time is spent here. Everything rare is left to the caller. */
#include "decode/flow/engine/stretch_loop.h"

/* A hop is in its own slot or the one beside it: two that clash would drive each other out. */
static inline struct stretch_hop *slot_of(const struct stretch_hop *hops, uint32_t key, bool is_own)
{
	return (void *)((char *)hops +
			(hop_offset(key, sizeof *hops) ^ (is_own ? 0 : sizeof *hops)));
}

static void keep_hop(struct stretch_hop *hops, const struct stretch_hop *hop)
{
	struct stretch_hop *own = slot_of(hops, hop->key, true);
	struct stretch_hop *beside = slot_of(hops, hop->key, false);

	/* What runs most was most likely met first. */
	if (own->key && !beside->key) {
		*beside = *hop;
		return;
	}
	if (own->key)
		*beside = *own;
	*own = *hop;
}

/* False unless all the atoms have links, and all the blocks up to the next are learnt. */
static bool learn_hop(struct stretch_hop *hops, const struct loop *loop,
		      const struct exit_entry *exits, uint32_t header)
{
	uint32_t place = loop->at.exit, atoms = etm4_atoms[header - ETM4_FIRST_ATOM];
	struct stretch_hop learnt = { .key = hop_key(hop_base(place), header) };

	if (!exit_advance(&exits[place]))
		return false;
	learnt.plain_key = exits[place].plain_key;
	for (; atoms != NO_ATOMS; atoms >>= 1) {
		const uint32_t exit = learnt.last_exit = place | (atoms & 1);

		place = __atomic_load_n(&loop->links[exit].next, __ATOMIC_ACQUIRE);
		if (!place || !exit_advance(&exits[exit]))
			return false;
		learnt.insns += loop->links[exit].insns;
		learnt.last_key = exits[exit].key;
		if (place == PLACE_AWAITS_TARGET)
			continue;
		if (!exit_advance(&exits[place]))
			return false;
		if (learnt.last_key == exits[place].plain_key)
			continue;
		if (learnt.count == MOST_HOP_STRETCHES)
			return false;
		learnt.stretches[learnt.count++] = (struct stretch){ exit, place, learnt.insns };
	}
	learnt.base = hop_base(place);
	keep_hop(hops, &learnt);
	return true;
}

static inline bool is_learnt(const struct abridger *abridger, uint32_t place)
{
	return exit_advance(&abridger->exits[place]);
}

/* Follows atoms one by one until one has no link, or a packet starts in a block that is learnt. */
static void follow_links(struct loop *loop, struct abridger *abridger)
{
	/* Copies, so that the stores of stretches cannot be thought to change them. */
	const struct link *const links = loop->links;
	const uint8_t *next = loop->parser.next;
	struct abridger copy = *abridger;
	uint64_t atoms = loop->atoms;
	struct range at = loop->at;

	while (atoms != NO_ATOMS) {
		const uint32_t exit = at.exit | (atoms & 1);
		const uint32_t linked = __atomic_load_n(&links[exit].next, __ATOMIC_ACQUIRE);

		if (!linked)
			break;
		abridger_add(&copy, (struct range){ exit, at.mapping }, links[exit].insns);
		at.exit = linked;
		atoms >>= 1;
		if (atoms == NO_ATOMS && *next >= ETM4_FIRST_ATOM && !is_learnt(&copy, linked) &&
		    copy.out <= copy.limit)
			atoms = etm4_atoms[*next++ - ETM4_FIRST_ATOM];
	}
	loop->parser.next = next;
	loop->at = at;
	loop->atoms = atoms;
	loop->insns += copy.done - abridger->done;
	*abridger = copy;
}

static inline const struct stretch_hop *find_hop(const struct stretch_hop *hops, uint32_t base,
						 uint32_t header)
{
	uint32_t key = hop_key(base, header);

	if (likely(slot_of(hops, key, true)->key == key))
		return slot_of(hops, key, true);
	__asm__("" : "+r"(key)); /* or the usual way keeps a copy of its offset for this one */
	return slot_of(hops, key, false)->key == key ? slot_of(hops, key, false) : NULL;
}

static inline struct stretch *put_stretch(struct stretch *out, const struct stretch *stretch,
					  uint32_t done)
{
	memcpy(out, stretch, offsetof(struct stretch, done));
	out->done = done + stretch->done;
	return out + 1;
}

static inline struct stretch *put_hop(struct stretch *out, const struct stretch_hop *hop,
				      uint32_t done)
{
	if (!hop->count)
		return out;
	out = put_stretch(out, &hop->stretches[0], done);
	if (likely(hop->count == 1))
		return out;
	put_stretch(put_stretch(out, &hop->stretches[1], done), &hop->stretches[2], done);
	return out + hop->count - 1;
}

/* Where the hot loop has got to. */
struct hopper {
	const uint8_t *next;
	const struct stretch_hop *last;
	struct stretch *out;
	uint32_t done;
};

/* Takes `hop`, which starts at `place`, and those after it. True if they end at a branch's target.
 */
static inline __attribute__((always_inline)) bool take_row(struct hopper *hopper,
							   const struct stretch_hop *hops,
							   const struct stretch_hop *hop,
							   uint32_t place)
{
	if (hopper->last->last_key != hop->plain_key)
		*hopper->out++ = (struct stretch){ hopper->last->last_exit, place, hopper->done };
	do {
		hopper->out = put_hop(hopper->out, hop, hopper->done);
		hopper->done += hop->insns;
		hopper->last = hop;
		hopper->next++;
		if (likely(hop->base == hop_base(PLACE_AWAITS_TARGET)))
			return true;
	} while (likely(hop = find_hop(hops, hop->base, *hopper->next)));
	return false;
}

/* Goes on for as long as the packets are hops, and cached targets that a hop follows. */
static __attribute__((noinline)) void take_hops(struct loop *loop, const struct stretch_hop *hops,
						struct abridger *abridger)
{
	const struct stretch_hop before = { .base = hop_base(loop->at.exit),
					    .last_exit = abridger->last.exit,
					    .last_key = abridger->last_key };
	const struct target start = { .range = loop->at }, *at = &start;
	const struct target *const targets = loop->targets;
	struct hopper hopper = { loop->parser.next, &before, abridger->out, abridger->done };
	const struct stretch_hop *hop = find_hop(hops, before.base, *hopper.next);
	bool awaits = hop ? take_row(&hopper, hops, hop, start.range.exit)
			  : start.range.exit == PLACE_AWAITS_TARGET;

	while (likely(awaits)) {
		uint64_t address;
		const uint8_t *after = read_address(hopper.next, loop->parser.history, &address);
		const struct target *target = &targets[target_slot(address)];

		if (unlikely(!after || target->address != address ||
			     !(hop = find_hop(hops, hop_base(target->range.exit), *after))))
			break;
		push_address(loop->parser.history, address);
		hopper.next = after;
		at = target;
		awaits = take_row(&hopper, hops, hop, at->range.exit);
	}
	if (hopper.last == &before)
		return;
	/* A stretch in which nothing has run yet is begun again with its first range. */
	abridger->out =
		hopper.out - (hopper.out > abridger->out && hopper.out[-1].done == hopper.done);
	abridger->last = (struct range){ hopper.last->last_exit, at->range.mapping };
	abridger->last_key = hopper.last->last_key;
	loop->insns += hopper.done - abridger->done;
	abridger->done = hopper.done;
	loop->parser.next = hopper.next;
	loop->at = (struct range){ hopper.last->base / hop_base(1), at->range.mapping };
}

enum loop_stop stretch_loop(struct loop *loop, struct stretch_hop *hops, struct abridger *abridger)
{
	for (;;) {
		if (loop->atoms != NO_ATOMS)
			follow_links(loop, abridger);
		if (loop->atoms != NO_ATOMS || abridger->out > abridger->limit)
			return STOP_AT_ATOM;
		if (loop->at.exit == PLACE_AWAITS_TARGET || is_learnt(abridger, loop->at.exit))
			take_hops(loop, hops, abridger);
		const uint8_t *next = loop->parser.next;

		if (*next < ETM4_FIRST_ATOM) {
			uint64_t address;

			next = read_address(next, loop->parser.history, &address);
			if (loop->at.exit != PLACE_AWAITS_TARGET || !next ||
			    next > loop->parser.end)
				return STOP_AT_PACKET;
			const struct target *target = &loop->targets[target_slot(address)];

			loop->parser.next = next;
			push_address(loop->parser.history, address);
			if (target->address != address)
				return STOP_AT_TARGET;
			loop->at = target->range;
		} else if (!learn_hop(hops, loop, abridger->exits, *next)) {
			loop->atoms = etm4_atoms[*next - ETM4_FIRST_ATOM];
			loop->parser.next++;
		}
	}
}
