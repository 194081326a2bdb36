/* Pairs each burst of the trace with the times at which the sideband allows it. */
#pragma once

#include "common/map.h"
#include "decode/flow/clock/bursts.h"
#include "decode/flow/clock/constraint.h"

struct evidence {
	uint64_t tick_origin, time_origin;
	double duration;                      /* of the recording */
	ARRAY(struct constraint) constraints; /* by their first tick */
	bool is_pinned; /* the recorder measured that at `pin.ticks` it was within `pin.time` */
	struct {
		double ticks;
		struct interval time;
	} pin;
	double slack;         /* by which the windows were widened */
	bool lacks_records;   /* the kernel dropped some of the sideband */
	const char *basis;    /* for people: the best kind of sideband that was of use */
	struct map schedules; /* private: owns the windows */
	struct spill *spill;  /* that holds them */
};

/* Needs a burst, and a recording with times. Call evidence_free() also after an error. */
MUST_CHECK struct error *evidence_gather(const struct recording *recording,
					 const struct bursts *bursts, struct evidence *evidence);

void evidence_free(struct evidence *evidence);

/* `value` less `origin`, with its sign. */
static inline double distance_from(uint64_t origin, uint64_t value)
{
	return value >= origin ? (double)(value - origin) : -(double)(origin - value);
}
