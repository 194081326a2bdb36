/* Two searches, a vote at a given rate and a guess from long pauses, and the weight of a line. */
#include "decode/flow/clock/search.h"

#include <math.h>

#define MOST_VOTERS 256
#define FEWEST_VOTERS 32
#define MOST_WINDOWS 16384 /* of all voters, which bounds the time that a poll takes */
#define MOST_HALVINGS 64
#define MISFIT_WEIGHT 3 /* about one constraint in e^3 may be false */
#define CLEAR_SHARE 0.95

#define MOST_CONSTRAINTS 96
#define FEWEST_CONSTRAINTS 12
#define LATE_CHOICES 64
#define EARLY_CHOICES 192
#define SOON_NS (100.0 * NS_PER_US)
#define SOON_SHARE 0.25 /* of a window that is shorter */
#define MOST_MISSES (MOST_CONSTRAINTS / 4)

/* A burst in a window. */
struct placing {
	const struct interval *window;
	struct interval time;
	double spacing; /* between the window and its neighbours */
};

static struct placing place(const struct constraint *constraint, const struct interval *window,
			    struct interval time)
{
	bool is_last = window == constraint->windows.items + constraint->windows.count - 1;
	double before =
		window == constraint->windows.items ? constraint->span.start : window[-1].end;
	double after = is_last ? constraint->span.end : window[1].start;

	return (struct placing){ window, time, (after - before + interval_width(*window)) / 2 };
}

static int by_window(const void *left, const void *right)
{
	const struct placing *a = left, *b = right;

	return COMPARE((uintptr_t)a->window, (uintptr_t)b->window)
		       ?: COMPARE(a->spacing, b->spacing);
}

static int smallest_first(const void *a, const void *b)
{
	return COMPARE(*(const double *)a, *(const double *)b);
}

/* The bursts in one window move together, so they count as one. */
static double weigh_placings(struct placing *placings, size_t count, double *weights)
{
	size_t windows = 0;
	double sum = 0;

	qsort(placings, count, sizeof *placings, by_window);
	for (size_t i = 0; i < count;) {
		struct placing all = placings[i];

		for (; i < count && placings[i].window == all.window; i++)
			all.time = interval_hull(all.time, placings[i].time);
		double slack = MAX(0, interval_width(*all.window) - interval_width(all.time));

		weights[windows++] = log(MAX(1, all.spacing / (slack + CONSTRAINT_TOLERANCE_NS)));
	}
	/* The sum must not depend on where the windows lie in memory. */
	qsort(weights, windows, sizeof *weights, smallest_first);
	for (size_t i = 0; i < windows; i++)
		sum += weights[i];
	return sum;
}

struct error *weigh_line(const struct constraint *constraints, size_t count, size_t stride,
			 struct line line, double *weight)
{
	AUTO_FREE struct placing *placings = calloc(count / stride + 1, sizeof *placings);
	AUTO_FREE double *weights = calloc(count / stride + 1, sizeof *weights);
	size_t placed = 0, misfits = 0;

	TRY_ALLOC(placings && weights);
	for (size_t i = 0; i < count; i += stride) {
		struct interval time = constraint_time(&constraints[i], line);
		struct windows windows = constraint_windows(&constraints[i], time.start, time.end);

		if (constraint_miss(&constraints[i], time) > 0)
			misfits++;
		else if (windows.count)
			placings[placed++] = place(&constraints[i], windows.items, time);
	}
	*weight = weigh_placings(placings, placed, weights) - (double)misfits * MISFIT_WEIGHT;
	return NULL;
}

/* One end of a range of offsets. */
struct vote {
	double offset;
	int change;
};

struct ballot {
	const struct constraint *constraints;
	size_t count, stride; /* every `stride`th constraint votes */
	double period;
	struct interval allowed;
	ARRAY(struct vote) votes;
	int voters;
};

static struct windows windows_of(const struct ballot *ballot, const struct constraint *constraint)
{
	struct interval time = constraint_time(constraint, (struct line){ 0, ballot->period });

	return constraint_windows(constraint, time.start + ballot->allowed.end,
				  time.end + ballot->allowed.start);
}

/* With too many windows, fewer bursts vote. Then only late offsets stand: a sink keeps the newest.
 */
static void limit_ballot(struct ballot *ballot)
{
	for (int halvings = 0; halvings < MOST_HALVINGS; halvings++) {
		size_t windows = 0;

		for (size_t i = 0; i < ballot->count; i += ballot->stride)
			windows += windows_of(ballot, &ballot->constraints[i]).count;
		if (windows <= MOST_WINDOWS)
			return;
		if (ballot->count / ballot->stride >= 2 * (size_t)FEWEST_VOTERS)
			ballot->stride *= 2;
		else
			ballot->allowed.start = interval_middle(ballot->allowed);
	}
}

static struct error *cast_vote(struct ballot *ballot, const struct constraint *constraint)
{
	struct interval time = constraint_time(constraint, (struct line){ 0, ballot->period });
	struct windows windows = windows_of(ballot, constraint);
	double voted = ballot->allowed.start; /* windows may overlap, but a burst has one vote */

	ballot->voters += constraint->windows.count > 0;
	for (size_t i = 0; i < MIN(windows.count, MOST_WINDOWS); i++) {
		double from = MAX(windows.items[i].start - time.start, voted);
		double to = MIN(windows.items[i].end - time.end, ballot->allowed.end);

		if (from >= to)
			continue;
		TRY_ALLOC(array_push(&ballot->votes, (struct vote){ from, 1 }) &&
			  array_push(&ballot->votes, (struct vote){ to, -1 }));
		voted = to;
	}
	return NULL;
}

static int by_offset(const void *left, const void *right)
{
	const struct vote *a = left, *b = right;

	return COMPARE(a->offset, b->offset) ?: COMPARE(a->change, b->change);
}

static void count_votes(struct ballot *ballot, struct poll *poll)
{
	int count = 0, most = 0;

	array_sort(&ballot->votes, by_offset);
	array_for_each (vote, &ballot->votes) {
		count += vote->change;
		if (count && count >= most) {
			most = count;
			poll->rivals = (struct interval){ vote->offset, vote[1].offset };
		}
	}
	poll->line = (struct line){ interval_middle(poll->rivals), ballot->period };
	poll->is_clear = most >= CLEAR_SHARE * ballot->voters;
	/* The more constraints are false, the less a lead of a few votes means. */
	int enough = most - (int)sqrt(ballot->voters - most);

	array_for_each (vote, &ballot->votes) {
		count += vote->change;
		if (count && count >= enough)
			poll->rivals = interval_hull(
				poll->rivals, (struct interval){ vote->offset, vote[1].offset });
	}
}

/* Each window of a burst is a range of offsets, and the most ranges overlap at the truth. */
struct error *poll_offsets(const struct constraint *constraints, size_t count,
			   const struct polygon *polygon, double period, struct poll *poll)
{
	struct ballot ballot = { constraints, count, count / MOST_VOTERS + 1, period,
				 .allowed = polygon_offsets(polygon, period) };
	size_t stride = ballot.stride;
	struct error *error = NULL;

	*poll = (struct poll){ .weight = -INFINITY };
	if (!interval_holds(polygon_periods(polygon), period))
		return NULL;
	limit_ballot(&ballot);
	for (size_t i = 0; i < count && !error; i += ballot.stride)
		error = cast_vote(&ballot, &constraints[i]);
	if (!error && ballot.votes.count) {
		count_votes(&ballot, poll);
		error = weigh_line(constraints, count, stride, poll->line, &poll->weight);
	}
	array_free(&ballot.votes);
	return error;
}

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

/*
 * A burst that follows a long pause starts soon after its window does. Two such bursts, each put at
 * the start of one of its windows, make a line. Only the end of the trace is used: a sink keeps the
 * newest, so there the choice of windows is small.
 */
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
