/* Searches a constraint's windows. */
#include "decode/flow/clock/constraint.h"

#include <math.h>

/* How many windows end before `time`, or with `by_start`, start before it. */
static size_t count_before(struct windows windows, double time, bool by_start)
{
	size_t low = 0, high = windows.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if ((by_start ? windows.items[middle].start : windows.items[middle].end) < time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct windows constraint_windows(const struct constraint *constraint, double latest_start,
				  double earliest_end)
{
	size_t first =
		count_before(constraint->windows, earliest_end - CONSTRAINT_TOLERANCE_NS, false);
	size_t end =
		count_before(constraint->windows, latest_start + CONSTRAINT_TOLERANCE_NS, true);

	return first < end ? (struct windows){ constraint->windows.items + first, end - first }
			   : (struct windows){ 0 };
}

double constraint_miss(const struct constraint *constraint, struct interval time)
{
	struct windows windows = constraint->windows;
	size_t next = count_before(windows, time.end, false);
	double miss = windows.count ? INFINITY : 0;

	if (next < windows.count)
		miss = interval_overhang(windows.items[next], time);
	if (next)
		miss = MIN(miss, interval_overhang(windows.items[next - 1], time));
	miss = MAX(miss, interval_overhang(constraint->span, time));
	return miss > CONSTRAINT_TOLERANCE_NS ? miss : 0;
}
