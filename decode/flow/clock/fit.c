/*
 * Narrows down the line from ticks to time.
 *
 * The lines that are still possible give each burst a range of times. Only some of its windows are
 * in that range and long enough, and the burst lies between the first and the last of those. That
 * rules out more lines, and so on. No delay between a record and the trace can mislead this, and
 * what is left at the end is the error. It sticks where every burst keeps a choice of windows. Then
 * likely rates are tried, and narrowing starts again from the best match.
 *
 * Where the two clocks drift apart, the evidence is halved for as long as two lines explain it much
 * better than one.
 */
#include "decode/flow/clock/fit.h"

#include <math.h>

#include "decode/flow/clock/search.h"

#define MOST_ROUNDS 24
#define WORTH_A_ROUND 0.95     /* of the width before */
#define MOST_WINDOWS_TRIED 256 /* at the ends of a burst's range */
#define MISFITS_IGNORED 20     /* one constraint in this many may be false */
#define SETTLED_SHARE 0.01     /* of the period */
#define SNUG_SHARE 0.75        /* of the slowest period that is possible */
#define SHORTEST_PERIOD 0.2    /* 5 GHz */
#define LONGEST_PERIOD 100000  /* 10 kHz */
#define MOST_HALVINGS 5
#define FEWEST_CONSTRAINTS_TO_HALVE 64
#define FEWEST_MISFITS_TO_HALVE 4
#define SHORTEST_NS_TO_HALVE (1.0 * NS_PER_SECOND)

/* How far a half may stray from the whole: as a crystal wanders, up to as NTP slews. */
static const double drifts[] = { 2e-6, 20e-6, 200e-6 };

/* Of system counters, in MHz, slowest first. */
static const double usual_rates[] = { 0.032768, 1,   8,     12,  13,   19.2, 20,  24,
				      25,       26,  31.25, 32,  38.4, 40,   50,  54,
				      62.5,     100, 125,   200, 250,  400,  1000 };

struct fit_problem {
	const struct constraint *constraints; /* at least one, by their first tick */
	size_t count;
	struct polygon polygon; /* what is known beforehand */
	double hint;            /* a period that the recording suggests, or 0 */
	bool lacks_records;     /* so windows may be missing */
};

struct fit {
	struct line line;
	double error;      /* in nanoseconds, over the part */
	size_t misfits;    /* the constraints that the line contradicts */
	double rate_error; /* the share by which the period may be off */
};

struct solver {
	const struct fit_problem *problem;
	struct bound *bounds; /* room for two a constraint */
	double *misses;       /* room for one a constraint */
};

struct solution {
	struct polygon likely, possible;
	struct fit fit;
	double weight;
};

static double usual_period(size_t index)
{
	return (double)NS_PER_US / usual_rates[index];
}

static struct windows choose_windows(const struct constraint *constraint,
				     const struct polygon *polygon)
{
	double latest_start =
		MIN(polygon_times(polygon, constraint->ticks.start + 1).end, constraint->span.end);
	double earliest_end =
		MAX(polygon_times(polygon, constraint->ticks.end).start, constraint->span.start);
	struct line fastest = { 0, polygon_periods(polygon).start };
	double length =
		interval_width(constraint_time(constraint, fastest)) - CONSTRAINT_TOLERANCE_NS;
	struct windows windows = constraint_windows(constraint, latest_start, earliest_end);

	for (size_t i = 0; i < MOST_WINDOWS_TRIED && windows.count; i++, windows.count--)
		if (interval_width(windows.items[0]) < length)
			windows.items++;
		else if (interval_width(windows.items[windows.count - 1]) >= length)
			break;
	return windows;
}

static size_t list_bounds(const struct solver *solver, const struct polygon *polygon)
{
	size_t count = 0;

	for (size_t i = 0; i < solver->problem->count; i++) {
		const struct constraint *constraint = &solver->problem->constraints[i];
		struct windows windows = choose_windows(constraint, polygon);

		solver->bounds[count++] = (struct bound){ constraint->ticks, constraint->span };
		if (windows.count)
			solver->bounds[count++] = (struct bound){
				constraint->ticks,
				interval_hull(windows.items[0], windows.items[windows.count - 1]),
			};
	}
	return count;
}

/*
 * Weak evidence allows any rate that is fast enough, since that only shrinks the trace. Of those,
 * the slowest is the likeliest: it leaves the least of the recording without trace.
 */
static double choose_period(struct interval periods, double hint)
{
	if (interval_holds(periods, hint) && hint >= SNUG_SHARE * periods.end)
		return hint;
	for (size_t i = 0; i < COUNT_OF(usual_rates); i++)
		if (interval_holds(periods, usual_period(i)))
			return usual_period(i);
	return interval_middle(periods);
}

static double furthest(struct interval interval, double from)
{
	return MAX(interval.end - from, from - interval.start);
}

static double distance_at(const struct polygon *polygon, struct line line, double ticks)
{
	return furthest(polygon_times(polygon, ticks), line_time(line, ticks));
}

static int largest_first(const void *a, const void *b)
{
	return COMPARE(*(const double *)b, *(const double *)a);
}

/* How far `line` is from any in `possible`, and from the constraints that it contradicts. */
static struct fit judge(const struct solver *solver, struct line line,
			const struct polygon *possible)
{
	const struct fit_problem *problem = solver->problem;
	struct fit fit = { .line = line,
			   .error = distance_at(
				   possible, line,
				   problem->constraints[problem->count / 2].ticks.start) };
	size_t ignored = problem->count / MISFITS_IGNORED;

	for (size_t i = 0; i < problem->count; i++) {
		const struct constraint *constraint = &problem->constraints[i];
		struct interval time = constraint_time(constraint, line);
		double miss = constraint_miss(constraint, time);

		if (miss > 0)
			solver->misses[fit.misfits++] = miss;
		/* A burst that is far outside its chunk has wild timestamps. */
		if (interval_overhang(constraint->span, time) > interval_width(constraint->span))
			continue;
		fit.error = fmax(fit.error, distance_at(possible, line, constraint->ticks.start));
		fit.error = fmax(fit.error, distance_at(possible, line, constraint->ticks.end));
	}
	/* Where records were lost, a burst misses by far, yet says nothing against the line. */
	qsort(solver->misses, fit.misfits, sizeof *solver->misses, largest_first);
	if (problem->lacks_records)
		ignored = problem->count / 2;
	if (fit.misfits > ignored)
		fit.error += solver->misses[ignored];
	fit.error += line.period;
	fit.rate_error = furthest(polygon_periods(possible), line.period) / line.period;
	return fit;
}

static double total_width(const struct fit_problem *problem, const struct polygon *polygon)
{
	double sum = 0;

	for (size_t quarter = 1; quarter < 4; quarter++) {
		const struct constraint *constraint =
			&problem->constraints[problem->count * quarter / 4];

		sum += interval_width(polygon_times(polygon, constraint->ticks.start));
	}
	return sum;
}

/* Starts with the windows that `guess` allows, but may end anywhere in the problem's polygon. */
static struct error *narrow(const struct solver *solver, const struct polygon *guess,
			    struct solution *solution)
{
	const struct fit_problem *problem = solver->problem;
	double before = INFINITY;

	solution->possible = *guess;
	for (int round = 0; round < MOST_ROUNDS; round++) {
		size_t count = list_bounds(solver, &solution->possible);

		polygon_fit(&problem->polygon, solver->bounds, count, &solution->likely,
			    &solution->possible);
		double now = total_width(problem, &solution->possible);

		if (now >= before * WORTH_A_ROUND)
			break;
		before = now;
	}
	double period = choose_period(polygon_periods(&solution->likely), problem->hint);
	struct line line = { interval_middle(polygon_offsets(&solution->likely, period)), period };

	solution->fit = judge(solver, line, &solution->possible);
	return weigh_line(problem->constraints, problem->count, 1, line, &solution->weight);
}

static bool is_settled(const struct solution *solution)
{
	return !solution->fit.misfits && solution->weight >= SURE_WEIGHT &&
	       interval_width(polygon_periods(&solution->possible)) <
		       SETTLED_SHARE * solution->fit.line.period;
}

static struct error *try_period(const struct fit_problem *problem, const struct polygon *polygon,
				double period, struct poll *best)
{
	struct poll poll;

	if (best->is_clear && best->weight >= SURE_WEIGHT)
		return NULL;
	TRY(poll_offsets(problem->constraints, problem->count, polygon, period, &poll));
	if (poll.weight > best->weight)
		*best = poll;
	return NULL;
}

static struct error *try_periods(const struct fit_problem *problem, const struct polygon *polygon,
				 const struct solution *narrowed, struct poll *best)
{
	*best = (struct poll){ .weight = -INFINITY };
	TRY(try_period(problem, polygon, narrowed->fit.line.period, best));
	TRY(try_period(problem, polygon, problem->hint, best));
	/* Whatever the rate, it is about the slowest possible if the trace spans the recording. */
	TRY(try_period(problem, polygon, polygon_periods(&narrowed->likely).end, best));
	for (size_t i = 0; i < COUNT_OF(usual_rates); i++)
		TRY(try_period(problem, polygon, usual_period(i), best));
	return NULL;
}

/* The lines that keep the bursts in their chunks, but for the outermost, which may be wild. */
static struct polygon within_spans(const struct solver *solver)
{
	const struct fit_problem *problem = solver->problem;
	size_t ignored = problem->count / MISFITS_IGNORED, count = 0;
	struct polygon likely, possible;

	for (size_t i = ignored; i < problem->count - ignored; i++)
		solver->bounds[count++] = (struct bound){ problem->constraints[i].ticks,
							  problem->constraints[i].span };
	polygon_fit(&problem->polygon, solver->bounds, count, &likely, &possible);
	return possible;
}

/* Leaves the weight -INFINITY if no burst has a window. */
static struct error *find_match(const struct solver *solver, const struct polygon *spanned,
				const struct solution *narrowed, struct solution *match)
{
	const struct fit_problem *problem = solver->problem;
	struct solution anchored;
	struct polygon guess;
	struct poll poll;

	*match = (struct solution){ .weight = -INFINITY };
	TRY(try_periods(problem, spanned, narrowed, &poll));
	if (poll.weight > -INFINITY) {
		guess = polygon_around(0, (struct interval){ poll.line.offset, poll.line.offset },
				       (struct interval){ poll.line.period, poll.line.period });
		TRY(narrow(solver, &guess, match));
	}
	if (match->weight >= SURE_WEIGHT ||
	    !guess_by_anchors(problem->constraints, problem->count, &guess))
		return NULL;
	TRY(narrow(solver, &guess, &anchored));
	if (anchored.weight > match->weight)
		*match = anchored;
	return NULL;
}

/* False constraints may have misled the narrowing, so this starts afresh. */
static struct error *improve_by_match(const struct solver *solver, struct solution *solution)
{
	const struct fit_problem *problem = solver->problem;
	struct polygon spanned = within_spans(solver);
	struct solution match;
	struct poll poll;

	TRY(find_match(solver, &spanned, solution, &match));
	if (match.weight >= SURE_WEIGHT && match.weight >= solution->weight / 2) {
		/* A schedule that repeats itself matches in several places. */
		struct line line = match.fit.line;

		TRY(poll_offsets(problem->constraints, problem->count, &spanned, line.period,
				 &poll));
		if (poll.weight > -INFINITY &&
		    furthest(poll.rivals, line.offset) > match.fit.error) {
			match.fit.error = furthest(poll.rivals, line.offset);
			/* It may then match at other rates too. */
			match.fit.rate_error = judge(solver, line, &solution->possible).rate_error;
		}
		if (match.weight > solution->weight || match.fit.error < solution->fit.error)
			*solution = match;
		return NULL;
	}
	/* A match that may be luck improves the line, but not what is known of its error. */
	struct line line = match.weight > solution->weight ? match.fit.line : solution->fit.line;
	bool is_sound = !problem->lacks_records || solution->weight >= SURE_WEIGHT;

	solution->fit = judge(solver, line, is_sound ? &solution->possible : &spanned);
	solution->weight = fmax(solution->weight, match.weight);
	return NULL;
}

static struct error *fit_line(const struct fit_problem *problem, struct fit *fit)
{
	AUTO_FREE struct bound *bounds = calloc(2 * problem->count, sizeof *bounds);
	AUTO_FREE double *misses = calloc(problem->count, sizeof *misses);
	struct solver solver = { problem, bounds, misses };
	struct solution solution;

	TRY_ALLOC(bounds && misses);
	TRY(narrow(&solver, &problem->polygon, &solution));
	if (!is_settled(&solution))
		TRY(improve_by_match(&solver, &solution));
	*fit = solution.fit;
	return NULL;
}

struct part {
	const struct constraint *constraints;
	size_t count;
	struct fit fit;
};

struct parts {
	const struct evidence *evidence;
	struct part items[1 << MOST_HALVINGS]; /* in order */
	size_t count;
};

static double first_tick(const struct part *part)
{
	return part->constraints[0].ticks.start;
}

static double length_ns(const struct part *part)
{
	return (part->constraints[part->count - 1].ticks.start - first_tick(part)) *
	       part->fit.line.period;
}

static struct error *fit_half(const struct evidence *evidence, const struct part *whole,
			      struct part *half)
{
	struct line line = whole->fit.line;
	double middle = half->constraints[half->count / 2].ticks.start,
	       time = line_time(line, middle);

	half->fit.misfits = SIZE_MAX;
	for (size_t i = 0; i < COUNT_OF(drifts) && half->fit.misfits; i++) {
		double reach = whole->fit.error + drifts[i] * length_ns(whole);
		struct interval times = { time - reach, time + reach };
		struct interval periods = { line.period * (1 - 4 * drifts[i]),
					    line.period * (1 + 4 * drifts[i]) };
		struct fit_problem problem = { half->constraints, half->count,
					       polygon_around(middle, times, periods), line.period,
					       .lacks_records = evidence->lacks_records };
		struct fit fit = { 0 };

		TRY(fit_line(&problem, &fit));
		if (fit.misfits < half->fit.misfits)
			half->fit = fit;
	}
	return NULL;
}

/* False constraints stay false in a half, so only drift makes the misfits much fewer. */
static struct error *add_part(struct parts *all, const struct part *whole, int halvings)
{
	size_t left = whole->count / 2;
	struct part halves[] = { { .constraints = whole->constraints, .count = left },
				 { .constraints = whole->constraints + left,
				   .count = whole->count - left } };

	if (halvings < MOST_HALVINGS && whole->count >= FEWEST_CONSTRAINTS_TO_HALVE &&
	    whole->fit.misfits >= FEWEST_MISFITS_TO_HALVE &&
	    length_ns(whole) >= SHORTEST_NS_TO_HALVE) {
		TRY(fit_half(all->evidence, whole, &halves[0]));
		TRY(fit_half(all->evidence, whole, &halves[1]));
		if (8 * (halves[0].fit.misfits + halves[1].fit.misfits) <= 7 * whole->fit.misfits)
			return add_part(all, &halves[0], halvings + 1)
				       ?: add_part(all, &halves[1], halvings + 1);
	}
	all->items[all->count++] = *whole;
	return NULL;
}

static struct error *add_knot(const struct evidence *evidence, struct clock_curve *curve,
			      double ticks, double time)
{
	return curve_add(curve, add_distance(evidence->tick_origin, ticks),
			 add_distance(evidence->time_origin, time));
}

/* Each line keeps its own constraints, and the curve crosses to the next between two of them. */
static struct error *add_knots(const struct evidence *evidence, const struct part *part,
			       struct clock_curve *curve)
{
	struct line line = part->fit.line;
	const struct constraint *first = part->constraints, *last = first + part->count - 1;

	/* A wild timestamp may fall before time 0, where the line cannot be drawn. */
	while (first < last && line_time(line, first->ticks.start) < -(double)evidence->time_origin)
		first++;
	while (first < last && line_time(line, last->ticks.start) > 2 * evidence->duration)
		last--;
	TRY(add_knot(evidence, curve, first->ticks.start, line_time(line, first->ticks.start)));
	return add_knot(evidence, curve, last->ticks.start, line_time(line, last->ticks.start));
}

/* A curve that bends evenly to the next line's rate strays half as far as this from its own. */
static double bend(const struct parts *all, size_t index)
{
	const struct part *part = &all->items[index];
	const struct part *other = index ? part - 1 : part + (all->count > 1);

	return fabs(other->fit.line.period / part->fit.line.period - 1) * length_ns(part) / 4;
}

struct error *fit_curve(const struct evidence *evidence, double hint, struct clock_curve *curve,
			struct accuracy *accuracy)
{
	struct part whole = { .constraints = evidence->constraints.items,
			      .count = evidence->constraints.count };
	struct interval times = { -evidence->duration, 2 * evidence->duration };
	struct interval periods = { SHORTEST_PERIOD, LONGEST_PERIOD };
	struct fit_problem problem = { whole.constraints, whole.count,
				       polygon_around(0, times, periods), hint,
				       evidence->lacks_records };
	struct parts all = { .evidence = evidence };

	if (evidence->is_pinned)
		problem.polygon = polygon_around(evidence->pin.ticks, evidence->pin.time, periods);
	TRY(fit_line(&problem, &whole.fit));
	TRY(add_part(&all, &whole, 0));
	curve->period = whole.fit.line.period;
	*accuracy = (struct accuracy){ .rate_error = whole.fit.rate_error };
	for (size_t i = 0; i < all.count; i++) {
		TRY(add_knots(evidence, &all.items[i], curve));
		accuracy->error = fmax(accuracy->error,
				       all.items[i].fit.error + bend(&all, i) + evidence->slack);
	}
	return NULL;
}

static double time_of(const struct clock_curve *curve, const struct evidence *evidence,
		      double ticks)
{
	return distance_from(evidence->time_origin,
			     curve_time(curve, add_distance(evidence->tick_origin, ticks)));
}

size_t curve_misfits(const struct clock_curve *curve, const struct evidence *evidence)
{
	size_t misfits = 0;

	array_for_each (constraint, &evidence->constraints) {
		struct interval time = { time_of(curve, evidence, constraint->ticks.start + 1),
					 time_of(curve, evidence, constraint->ticks.end) };

		misfits += constraint_miss(constraint, time) > 0;
	}
	return misfits;
}
