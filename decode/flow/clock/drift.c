/* Halves the evidence for as long as two lines explain it much better than one. */
#include "decode/flow/clock/drift.h"

#include <math.h>

#include "decode/flow/clock/fit.h"

#define SHORTEST_PERIOD 0.2   /* 5 GHz */
#define LONGEST_PERIOD 100000 /* 10 kHz */
#define MOST_HALVINGS 5
#define FEWEST_CONSTRAINTS_TO_HALVE 64
#define FEWEST_MISFITS_TO_HALVE 4
#define SHORTEST_NS_TO_HALVE (1.0 * NS_PER_SECOND)

/* How far a half may stray from the whole: as a crystal wanders, up to as NTP slews. */
static const double drifts[] = { 2e-6, 20e-6, 200e-6 };

struct stretch {
	const struct constraint *constraints;
	size_t count;
	struct fit fit;
};

struct stretches {
	const struct evidence *evidence;
	struct stretch items[1 << MOST_HALVINGS]; /* in order */
	size_t count;
};

static double first_tick(const struct stretch *stretch)
{
	return stretch->constraints[0].ticks.start;
}

static double length_ns(const struct stretch *stretch)
{
	return (stretch->constraints[stretch->count - 1].ticks.start - first_tick(stretch)) *
	       stretch->fit.line.period;
}

static struct error *fit_half(const struct evidence *evidence, const struct stretch *whole,
			      struct stretch *half)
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
		struct fit fit;

		TRY(fit_line(&problem, &fit));
		if (fit.misfits < half->fit.misfits)
			half->fit = fit;
	}
	return NULL;
}

/* False constraints stay false in a half, so only drift makes the misfits much fewer. */
static struct error *add_stretch(struct stretches *all, const struct stretch *whole, int halvings)
{
	size_t left = whole->count / 2;
	struct stretch halves[] = { { .constraints = whole->constraints, .count = left },
				    { .constraints = whole->constraints + left,
				      .count = whole->count - left } };

	if (halvings < MOST_HALVINGS && whole->count >= FEWEST_CONSTRAINTS_TO_HALVE &&
	    whole->fit.misfits >= FEWEST_MISFITS_TO_HALVE &&
	    length_ns(whole) >= SHORTEST_NS_TO_HALVE) {
		TRY(fit_half(all->evidence, whole, &halves[0]));
		TRY(fit_half(all->evidence, whole, &halves[1]));
		if (8 * (halves[0].fit.misfits + halves[1].fit.misfits) <= 7 * whole->fit.misfits)
			return add_stretch(all, &halves[0], halvings + 1)
				       ?: add_stretch(all, &halves[1], halvings + 1);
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
static struct error *add_knots(const struct evidence *evidence, const struct stretch *stretch,
			       struct clock_curve *curve)
{
	struct line line = stretch->fit.line;
	const struct constraint *first = stretch->constraints, *last = first + stretch->count - 1;

	/* A wild timestamp may fall before time 0, where the line cannot be drawn. */
	while (first < last && line_time(line, first->ticks.start) < -(double)evidence->time_origin)
		first++;
	while (first < last && line_time(line, last->ticks.start) > 2 * evidence->duration)
		last--;
	TRY(add_knot(evidence, curve, first->ticks.start, line_time(line, first->ticks.start)));
	return add_knot(evidence, curve, last->ticks.start, line_time(line, last->ticks.start));
}

/* A curve that bends evenly to the next line's rate strays half as far as this from its own. */
static double bend(const struct stretches *all, size_t index)
{
	const struct stretch *stretch = &all->items[index];
	const struct stretch *other = index ? stretch - 1 : stretch + (all->count > 1);

	return fabs(other->fit.line.period / stretch->fit.line.period - 1) * length_ns(stretch) / 4;
}

struct error *fit_curve(const struct evidence *evidence, double hint, struct clock_curve *curve,
			struct accuracy *accuracy)
{
	struct stretch whole = { .constraints = evidence->constraints.items,
				 .count = evidence->constraints.count };
	struct interval times = { -evidence->duration, 2 * evidence->duration };
	struct interval periods = { SHORTEST_PERIOD, LONGEST_PERIOD };
	struct fit_problem problem = {
		whole.constraints,       whole.count,       polygon_around(0, times, periods), hint,
		evidence->lacks_records, evidence->is_whole
	};
	struct stretches all = { .evidence = evidence };

	TRY(fit_line(&problem, &whole.fit));
	TRY(add_stretch(&all, &whole, 0));
	curve->period = whole.fit.line.period;
	*accuracy = (struct accuracy){ .assumes_rate = whole.fit.assumes_rate };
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
