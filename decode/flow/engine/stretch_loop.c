/* Most of a report's time is spent here. Everything rare is left to the caller. */
#include "decode/flow/engine/stretch_loop.h"

static inline bool is_learnt(const struct abridger *abridger, uint32_t place)
{
	return exit_advance(&abridger->exits[place]);
}

/* Follows atoms one by one until one has no link, or a packet of another kind comes. */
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
		if (atoms == NO_ATOMS && *next >= ETM4_FIRST_ATOM && copy.out <= copy.limit)
			atoms = etm4_atoms[*next++ - ETM4_FIRST_ATOM];
	}
	loop->parser.next = next;
	loop->at = at;
	loop->atoms = atoms;
	loop->insns += copy.done - abridger->done;
	*abridger = copy;
}

static inline struct stretch *put_stretch(struct stretch *out, const struct stretch *stretch,
					  uint32_t done)
{
	memcpy(out, stretch, offsetof(struct stretch, done));
	out->done = done + stretch->done;
	return out + 1;
}

/* Where the hot loop has got to. */
struct hopper {
	const uint8_t *next;
	const struct stretch_hop *last;
	struct stretch *out;
	uint32_t done;
};

/* Takes the last hop's stretches and the hops after it. True if they end at a branch's target. */
static inline __attribute__((always_inline)) bool finish_row(struct hopper *hopper,
							     const struct stretch_hop *hops)
{
	for (const struct stretch_hop *hop = hopper->last;; hopper->last = hop) {
		struct stretch *const out = hopper->out;
		const uint32_t shape = hop->shape;

		hopper->out = put_stretch(out, &hop->stretches[0], hopper->done);
		if (likely(shape == 1)) {
			hopper->done += hop->insns;
			return true;
		}
		put_stretch(put_stretch(out + 1, &hop->stretches[1], hopper->done),
			    &hop->stretches[2], hopper->done);
		hopper->out = out + shape_count(shape);
		hopper->done += hop->insns;
		if (shape == shape_count(shape))
			return true;
		hopper->next -= shape_unused(shape);
		const struct row row = row_at(hopper->next);

		if (!(hop = find_hop(hops, shape_place(shape), row)))
			return false;
		hopper->next = row.end;
	}
}

/* Takes `hop`, which starts at `place`, and the rest of its row. Returns as finish_row() does. */
static inline __attribute__((always_inline)) bool take_row(struct hopper *hopper,
							   const struct stretch_hop *hops,
							   const struct stretch_hop *hop,
							   uint32_t place)
{
	if (hopper->last->last_key != hop->plain_key)
		*hopper->out++ = (struct stretch){ hopper->last->last_exit, place, hopper->done };
	hopper->last = hop;
	if (unlikely(hop->shape))
		return finish_row(hopper, hops);
	hopper->done += hop->insns;
	return true;
}

/* Goes on for as long as the packets are hops, and cached targets that a hop follows. */
static __attribute__((noinline)) void take_hops(struct loop *loop, const struct stretch_hop *hops,
						struct abridger *abridger)
{
	const struct stretch_hop before = { .last_exit = abridger->last.exit,
					    .last_key = abridger->last_key };
	const struct target *const targets = loop->targets;
	struct hopper hopper = { loop->parser.next, &before, abridger->out, abridger->done };
	const struct stretch_hop *hop;
	bool awaits = loop->at.exit == PLACE_AWAITS_TARGET;
	struct row row;

	if (!awaits && (hop = find_hop(hops, loop->at.exit, row = row_at(hopper.next)))) {
		hopper.next = row.end;
		awaits = take_row(&hopper, hops, hop, loop->at.exit);
	}
	/* Volatile, or the loop keeps a flag for the test after it. */
	const uint8_t *volatile const first_address = hopper.next;

	while (likely(awaits)) {
		uint64_t address;
		const uint8_t *after = read_address(hopper.next, loop->parser.history, &address);
		const struct target *target = &targets[target_slot(address)];

		if (unlikely(!after || target->address != address))
			break;
		const uint32_t place = target->range.exit;

		if (unlikely(!(hop = find_hop(hops, place, row = row_at(after)))))
			break;
		push_address(loop->parser.history, address);
		hopper.next = row.end;
		awaits = take_row(&hopper, hops, hop, place);
	}
	if (hopper.last == &before)
		return;
	if (hopper.next != first_address)
		loop->at.mapping = targets[target_slot(loop->parser.history[0])].range.mapping;
	/* A stretch in which nothing has run yet is begun again with its first range. */
	abridger->out =
		hopper.out - (hopper.out > abridger->out && hopper.out[-1].done == hopper.done);
	abridger->last = (struct range){ hopper.last->last_exit, loop->at.mapping };
	abridger->last_key = hopper.last->last_key;
	loop->insns += hopper.done - abridger->done;
	abridger->done = hopper.done;
	loop->parser.next = hopper.next;
	loop->at.exit = shape_place(hopper.last->shape);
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
		} else if (!stretch_hop_learn(hops, loop, abridger->exits)) {
			loop->atoms = etm4_atoms[*next - ETM4_FIRST_ATOM];
			loop->parser.next++;
		}
	}
}
