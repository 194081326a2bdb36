/* The account of several inputs together. */
#pragma once

#include "decode/output/summary.h"
#include "decode/profile/pool.h"

/* A zeroed one is empty. It must not move. */
struct total {
	struct summary summary; /* its clock is the worst of the inputs' */
	/* It stands for all: it has a name, and only tells whether any was recorded in part. */
	struct recording recording;
	struct account account;
	struct trace_clock clock;
	struct pool pool; /* for the account's texts, and for the sums */
	char name[32];
};

/* The notes of an input are put under its name. */
MUST_CHECK struct error *total_add(struct total *total, const struct summary *input);

void total_free(struct total *total);
