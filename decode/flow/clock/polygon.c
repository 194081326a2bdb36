/* Clips a polygon of lines by bounds, of which a few may be false. */
#include "decode/flow/clock/polygon.h"

#include <math.h>

/*
 * Bounds are taken in random order, and one that contradicts those before it is skipped. A false
 * bound does harm only if it comes early, so the best of several orders is free of them.
 */
#define ORDERS 24

/* The lines for which offset_weight * offset + period_weight * period <= limit. */
struct half_plane {
	double offset_weight, period_weight, limit;
};

static double excess(struct half_plane plane, struct line line)
{
	return plane.offset_weight * line.offset + plane.period_weight * line.period - plane.limit;
}

static struct line between(struct line a, struct line b, double share)
{
	return (struct line){ a.offset + (b.offset - a.offset) * share,
			      a.period + (b.period - a.period) * share };
}

/* False, with the polygon unchanged, if nothing would be left. */
static bool clip(struct polygon *polygon, struct half_plane plane)
{
	struct line kept[2 * POLYGON_CORNERS];
	size_t outside = 0, count = 0;

	for (size_t i = 0; i < polygon->count; i++)
		outside += excess(plane, polygon->corners[i]) > 0;
	if (!outside || outside == polygon->count)
		return !outside;
	for (size_t i = 0; i < polygon->count; i++) {
		struct line a = polygon->corners[i], b = polygon->corners[(i + 1) % polygon->count];
		double over_a = excess(plane, a), over_b = excess(plane, b);

		if (over_a <= 0)
			kept[count++] = a;
		/* From the inner corner, which is the nearer: the other may be far enough to blur
		 * it. */
		if (over_a < 0 && over_b > 0)
			kept[count++] = between(a, b, over_a / (over_a - over_b));
		else if (over_a > 0 && over_b < 0)
			kept[count++] = between(b, a, over_b / (over_b - over_a));
	}
	if (count <= POLYGON_CORNERS) { /* else it stays a little too large, which is safe */
		memcpy(polygon->corners, kept, count * sizeof *kept);
		polygon->count = count;
	}
	return true;
}

static struct half_plane no_earlier(double ticks, double time)
{
	return (struct half_plane){ -1, -ticks, -time };
}

static struct half_plane no_later(double ticks, double time)
{
	return (struct half_plane){ 1, ticks, time };
}

struct polygon polygon_around(double ticks, struct interval times, struct interval periods)
{
	return (struct polygon){ 4,
				 { { times.start - periods.start * ticks, periods.start },
				   { times.end - periods.start * ticks, periods.start },
				   { times.end - periods.end * ticks, periods.end },
				   { times.start - periods.end * ticks, periods.end } } };
}

static struct interval extent(const struct polygon *polygon, struct half_plane direction)
{
	struct interval all = { INFINITY, -INFINITY };

	for (size_t i = 0; i < polygon->count; i++) {
		double value = excess(direction, polygon->corners[i]);

		all = (struct interval){ MIN(all.start, value), MAX(all.end, value) };
	}
	return all;
}

struct interval polygon_times(const struct polygon *polygon, double ticks)
{
	return extent(polygon, no_later(ticks, 0));
}

struct interval polygon_periods(const struct polygon *polygon)
{
	return extent(polygon, (struct half_plane){ .period_weight = 1 });
}

struct interval polygon_offsets(const struct polygon *polygon, double period)
{
	struct interval all = { INFINITY, -INFINITY };

	for (size_t i = 0; i < polygon->count; i++) {
		struct line a = polygon->corners[i], b = polygon->corners[(i + 1) % polygon->count];

		if (period < MIN(a.period, b.period) || period > MAX(a.period, b.period))
			continue;
		if (a.period != b.period)
			a = between(a, b, (period - a.period) / (b.period - a.period));
		all = (struct interval){ MIN(all.start, a.offset), MAX(all.end, a.offset) };
	}
	return all;
}

/* Returns how many bounds were skipped, or stops at one more than `most`. */
static size_t clip_by_bounds(struct polygon *polygon, const struct bound *bounds, size_t count,
			     size_t most)
{
	size_t skipped = 0;

	for (const struct bound *bound = bounds; bound < bounds + count && skipped <= most;
	     bound++) {
		/* A timestamp is rounded down, so what it marks may be up to a tick later. */
		struct half_plane early = no_earlier(bound->ticks.start + 1, bound->time.start);
		struct half_plane late = no_later(bound->ticks.end, bound->time.end);

		skipped += extent(polygon, late).start > 0 || !clip(polygon, early) ||
			   !clip(polygon, late);
	}
	return skipped;
}

/* The same series every time, so that a file always gives the same times. */
static void shuffle(struct bound *bounds, size_t count, unsigned short seed[3])
{
	for (; count > 1; count--) {
		size_t other = (size_t)nrand48(seed) % count;
		struct bound last = bounds[count - 1];

		bounds[count - 1] = bounds[other];
		bounds[other] = last;
	}
}

/* Cuts `all` down to the times that any of the polygons gives at `ticks`. */
static void enclose(struct polygon *all, const struct polygon *polygons, size_t count, double ticks)
{
	struct interval times = { INFINITY, -INFINITY };

	for (size_t i = 0; i < count; i++) {
		struct interval one = polygon_times(&polygons[i], ticks);

		times = (struct interval){ MIN(times.start, one.start), MAX(times.end, one.end) };
	}
	clip(all, no_earlier(ticks, times.start));
	clip(all, no_later(ticks, times.end));
}

static size_t nearly(size_t skipped)
{
	return skipped + 1 + skipped / 8;
}

void polygon_fit(const struct polygon *start, struct bound *bounds, size_t count,
		 struct polygon *likely, struct polygon *possible)
{
	struct polygon tries[ORDERS];
	size_t skipped[ORDERS], fewest = count + 1, close = 0;
	unsigned short seed[3] = { 0 };

	for (size_t i = 0; i < ORDERS; i++) {
		shuffle(bounds, count, seed);
		tries[i] = *start;
		skipped[i] = clip_by_bounds(&tries[i], bounds, count, nearly(fewest));
		if (skipped[i] < fewest) {
			fewest = skipped[i];
			*likely = *possible = tries[i];
		}
		if (!fewest)
			return;
	}
	for (size_t i = 0; i < ORDERS; i++)
		if (skipped[i] <= nearly(fewest))
			tries[close++] = tries[i];
	*possible = *start;
	for (size_t i = 0; i < MIN(count, POLYGON_CORNERS / 2); i++)
		enclose(possible, tries, close, bounds[i].ticks.start);
}
