/*
 * A burst that follows a long pause starts soon after its window does. Two such bursts, each put at
 * the start of one of its windows, make a line. Only the end of the trace is used: a sink keeps the
 * newest, so there the choice of windows is small.
 */
#include "decode/flow/clock/anchor.h"

#define MOST_CONSTRAINTS 96
#define FEWEST_CONSTRAINTS 12
#define LATE_CHOICES 64
#define EARLY_CHOICES 192
#define SOON_NS (100.0 * NS_PER_US)
#define SOON_SHARE 0.25 /* of a window that is shorter */
#define MOST_MISSES (MOST_CONSTRAINTS / 4)

struct tail {
	const struct constraint *constraints;
	size_t count;
};

/* The constraint from `from` to `to` that is the furthest from the one before it in the same
 * windows. */
static const struct constraint *after_longest_pause(struct tail tail, size_t from, size_t to)
{
	const struct constraint *best = NULL;
	double longest = 0;

	for (const struct constraint *constraint = tail.constraints + from;
	     constraint < tail.constraints + to; constraint++) {
		const struct constraint *before = constraint - 1;

		while (before > tail.constraints &&
		       before->windows.items != constraint->windows.items)
			before--;
		if (constraint->windows.count &&
		    constraint->ticks.start - before->ticks.end > longest) {
			longest = constraint->ticks.start - before->ticks.end;
			best = constraint;
		}
	}
	return best;
}

/* The bursts that start a window, less those that are in none. */
static int score(struct tail tail, struct line line)
{
	const struct interval *last_hit = NULL;
	int hits = 0, misses = 0;

	for (size_t i = 0; i < tail.count && misses < MOST_MISSES; i++) {
		const struct constraint *constraint = &tail.constraints[i];
		struct interval time = constraint_time(constraint, line);
		double middle = interval_middle(time);
		const struct interval *window =
			constraint_windows(constraint, middle, middle).items;
		double soon = window ? MIN(SOON_NS, SOON_SHARE * interval_width(*window)) : 0;

		if (!window || interval_overhang(*window, time) > soon) {
			misses += constraint->windows.count > 0;
		} else if (time.start - window->start < soon && window != last_hit) {
			last_hit = window;
			hits++;
		}
	}
	return hits - misses;
}

/* The last `most` windows that start by `time`. */
static struct windows last_windows(const struct constraint *constraint, double time, size_t most)
{
	struct windows windows = constraint_windows(constraint, time, constraint->span.start);

	if (windows.count > most)
		windows = (struct windows){ windows.items + windows.count - most, most };
	return windows;
}

bool guess_by_anchors(const struct constraint *constraints, size_t count, struct polygon *guess)
{
	struct tail tail = { constraints + count - MIN(count, MOST_CONSTRAINTS),
			     MIN(count, MOST_CONSTRAINTS) };

	if (count < FEWEST_CONSTRAINTS)
		return false;
	const struct constraint *early = after_longest_pause(tail, 1, tail.count / 2);
	const struct constraint *late = after_longest_pause(tail, tail.count * 3 / 4, tail.count);

	if (!early || !late || late->ticks.start <= early->ticks.start)
		return false;
	struct windows ends = last_windows(late, late->span.end, LATE_CHOICES);
	double ticks = late->ticks.start - early->ticks.start;
	int best = 0;

	for (size_t i = 0; i < ends.count; i++) {
		struct windows starts = last_windows(early, ends.items[i].start, EARLY_CHOICES);

		for (size_t j = 0; j < starts.count; j++) {
			double time = starts.items[j].start, length = ends.items[i].start - time;
			struct line line = { time - length / ticks * early->ticks.start,
					     length / ticks };
			int points = length > 2 * SOON_NS ? score(tail, line) : 0;

			if (points <= best)
				continue;
			best = points;
			*guess = polygon_around(early->ticks.start,
						(struct interval){ time, time + SOON_NS },
						(struct interval){ (length - SOON_NS) / ticks,
								   (length + SOON_NS) / ticks });
		}
	}
	return best > 0;
}
