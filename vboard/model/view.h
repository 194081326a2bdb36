/* The ETM's filters (ViewInst): exception levels, address and context-ID comparators, start/stop.
 */
#pragma once

#include "vboard/model/packets.h"

#define COMPARATORS 8
#define LEVELS 3

struct view {
	unsigned excluded_levels;  /* a bit for each exception level */
	unsigned include, exclude; /* a bit for each pair of comparators */
	unsigned start, stop;      /* a bit for each comparator */
	uint32_t broadcast;        /* TRCBBCTLR */
	bool started;
	bool selects_all[LEVELS]; /* the comparators let all code of that level through */
	uint32_t context_id, context_id_mask;
	struct {
		uint64_t address;
		uint32_t access; /* TRCACATR */
	} comparators[COMPARATORS];
};

void view_load(struct view *view, const uint8_t *window);

/* The first address to be traced among the instructions from `start` up to `end`, or `end`. */
uint64_t view_first(const struct view *view, uint64_t start, uint64_t end, struct context context);

/* Moves the start/stop logic past those instructions. */
void view_pass(struct view *view, uint64_t start, uint64_t end, struct context context);

/* Whether the target of a branch at `address` is given when branch broadcast is on. */
bool view_broadcasts(const struct view *view, uint64_t address, struct context context);
