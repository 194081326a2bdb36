/* Has a flow and its walk leave out the stretches between checkpoints that a result does not need.
 */
#pragma once

#include "decode/position/index.h"

/* What must be left as it is. */
struct goal {
	enum {
		WHOLE_TRACE,
		SOME_TIME,   /* all that passes the flow's filter on time */
		LAST_RANGES, /* the last `count` of each thread, and its final stack */
		LAST_CALLS,  /* the same, of calls that are more than a PLT stub */
	} kind;
	uint64_t count;
};

struct route;

/* As index_open(). `*route` stays NULL if there is nothing to be gained. */
MUST_CHECK struct error *route_open(const struct feed *feed, struct walk *walk,
				    const struct index_options *options, struct goal goal,
				    struct route **route);

/* Makes the flow's account what it would have been with nothing left out. Accepts NULL. */
MUST_CHECK struct error *route_mend_account(const struct route *route, struct account *account);

/* Accepts NULL. */
void route_close(struct route *route);
