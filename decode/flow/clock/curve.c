/* Makes and evaluates the curves from ticks to nanoseconds. */
#include "decode/flow/clock/curve.h"

#include <math.h>

#define LATEST_TIME (UNKNOWN_TIME - 1)
#define WORD_BITS 64
#define LONGEST_REACH 4 /* beyond the measurements, in times their span */

static uint64_t saturate(__int128 value)
{
	return value < 0 ? 0 : value > LATEST_TIME ? LATEST_TIME : (uint64_t)value;
}

uint64_t add_distance(uint64_t origin, double distance)
{
	if (likely(fabs(distance) < 0x1p62))
		return saturate((__int128)origin +
				(int64_t)(distance + (distance < 0 ? -0.5 : 0.5)));
	return distance < 0 ? 0 : LATEST_TIME;
}

struct error *curve_add(struct clock_curve *curve, uint64_t ticks, uint64_t time)
{
	if (!curve->knots.count ||
	    (ticks > array_last(&curve->knots)->ticks && time > array_last(&curve->knots)->time))
		TRY_ALLOC(
			array_push(&curve->knots, (struct knot){ ticks, MIN(time, LATEST_TIME) }));
	return NULL;
}

bool curve_from_conversion(struct clock_curve *curve, const struct time_conversion *conversion,
			   uint64_t ticks)
{
	if (!conversion->present || !conversion->mult || conversion->mult > UINT32_MAX ||
	    conversion->shift >= WORD_BITS)
		return false;
	curve->conversion = *conversion;
	curve->period = ldexp((double)conversion->mult, -(int)conversion->shift);
	/*
	 * The kernel's short form wraps each value to just after `cycles`. Doing so once, to the
	 * nearer side, gives the same times and keeps earlier timestamps in order.
	 */
	if (conversion->is_short) {
		uint64_t ahead = (ticks - conversion->cycles) & conversion->mask;

		if (ahead > conversion->mask / 2)
			ahead -= conversion->mask + 1;
		curve->unwrap = (int64_t)(conversion->cycles + ahead - ticks);
	}
	return true;
}

struct error *curve_from_pairs(struct clock_curve *curve, const struct recording *recording)
{
	array_for_each (pair, &recording->clock_pairs) {
		if (!pair->frequency)
			continue;
		curve->period = (double)NS_PER_SECOND / (double)pair->frequency;
		TRY(curve_add(curve, pair->counter, pair->time));
	}
	return NULL;
}

static double period_between(const struct knot *from, const struct knot *to)
{
	return (double)(to->time - from->time) / (double)(to->ticks - from->ticks);
}

/* How far the knots stand off the lines between their neighbours: the most that drift can hide. */
static double wander(const struct clock_curve *curve)
{
	double most = 0;

	for (const struct knot *at = curve->knots.items + 1; at < array_last(&curve->knots); at++)
		most = fmax(most, fabs((double)(at->ticks - at[-1].ticks) *
					       period_between(at - 1, at + 1) -
				       (double)(at->time - at[-1].time)));
	return most;
}

struct error *curve_from_samples(struct clock_curve *curve, const struct recording *recording,
				 double *error)
{
	uint64_t widest = 0;

	array_for_each (sample, &recording->clock_samples) {
		uint64_t width = sample->latest - sample->earliest;

		widest = MAX(widest, width);
		TRY(curve_add(curve, sample->ticks, sample->earliest + width / 2));
	}
	if (curve->knots.count < 2 || !recording->chunks.count)
		return NULL;
	const struct knot *first = curve->knots.items, *last = array_last(&curve->knots);
	uint64_t end = MIN(array_last(&recording->chunks)->end, recording->end);
	uint64_t beyond = MAX(first->time - MIN(first->time, recording->chunks.items->start),
			      end - MIN(end, last->time));
	double reach = (double)beyond / (double)(last->time - first->time);

	if (reach > LONGEST_REACH)
		return NULL;
	curve->period = period_between(first, last);
	*error = ((double)widest / 2 + curve->period + wander(curve)) * (1 + 2 * reach);
	return NULL;
}

static uint64_t converted(const struct clock_curve *curve, uint64_t ticks)
{
	const struct time_conversion *conversion = &curve->conversion;
	__int128 scaled = (__int128)saturate((__int128)ticks + curve->unwrap) * conversion->mult;

	/* The counter starts before the kernel's clock, so `zero` is often negative. */
	return saturate((int64_t)conversion->zero + (scaled >> conversion->shift));
}

uint64_t curve_time(const struct clock_curve *curve, uint64_t ticks)
{
	const struct knot *knots = curve->knots.items;
	size_t low = 0, high = curve->knots.count;

	if (!high)
		return converted(curve, ticks);
	if (ticks < knots->ticks)
		return add_distance(knots->time, -(double)(knots->ticks - ticks) * curve->period);
	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		if (knots[middle].ticks <= ticks)
			low = middle;
		else
			high = middle;
	}
	const struct knot *from = &knots[low], *to = from + 1;
	double passed = (double)(ticks - from->ticks);

	if (high == curve->knots.count)
		return add_distance(from->time, passed * curve->period);
	uint64_t time = add_distance(from->time, passed * period_between(from, to));

	return MIN(time, to->time);
}
