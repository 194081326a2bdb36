/* Adding up the write pointer's moves, with a mark every so often. */
#include "capture/backlog/laps.h"

#include "capture/output.h"

#define MARKS_PER_LAP 16
#define SHORTEST_READING_PERIOD NS_PER_MS
#define WRAPPED 100

struct laps laps_open(const struct sink *sink, uint64_t capacity)
{
	return (struct laps){ .gauge = gauge_open(sink, capacity),
			      .period = LONGEST_READING_PERIOD };
}

void laps_close(struct laps *laps)
{
	gauge_close(&laps->gauge);
}

void laps_reset(struct laps *laps)
{
	gauge_reset(&laps->gauge);
	laps->has_wrapped = false;
	laps->distance = laps->mark_count = 0;
}

static const struct lap_mark *mark_before(const struct laps *laps, size_t steps)
{
	return &laps->marks[(laps->mark_count - 1 - steps) % LAP_MARKS];
}

/* Aims at about eight readings a lap. */
static void adapt_period(struct laps *laps, uint64_t move)
{
	if (move > laps->gauge.capacity / 4)
		laps->period = MAX(laps->period / 2, SHORTEST_READING_PERIOD);
	else if (move < laps->gauge.capacity / MARKS_PER_LAP)
		laps->period = MIN(laps->period * 5 / 4, LONGEST_READING_PERIOD);
}

void laps_read(struct laps *laps)
{
	if (laps->gauge.pointer_fd < 0)
		return;
	laps->has_wrapped = gauge_read(&laps->gauge) == WRAPPED;

	uint64_t now = capture_now(), capacity = laps->gauge.capacity;
	uint64_t pointer = gauge_pointer(&laps->gauge);

	if (!laps->mark_count)
		laps->pointer = laps->lowest = laps->highest = pointer;

	uint64_t move = (pointer + capacity - laps->pointer) % capacity;

	laps->pointer = pointer;
	laps->lowest = MIN(laps->lowest, pointer);
	laps->highest = MAX(laps->highest, pointer);
	laps->distance += move;
	adapt_period(laps, move);
	if (laps->mark_count &&
	    laps->distance - mark_before(laps, 0)->distance < capacity / MARKS_PER_LAP)
		return;
	laps->marks[laps->mark_count++ % LAP_MARKS] = (struct lap_mark){ now, laps->distance };
}

uint64_t laps_ago(const struct laps *laps, int count)
{
	uint64_t capacity = laps->gauge.capacity;

	/* In scatter-gather mode the pointer moves among pages all over memory. */
	if (!laps->has_wrapped || laps->highest - laps->lowest > capacity)
		return 0;
	for (size_t i = 0; i < MIN(laps->mark_count, LAP_MARKS); i++)
		if (laps->distance - mark_before(laps, i)->distance >= count * capacity)
			return mark_before(laps, i)->time;
	return 0;
}
