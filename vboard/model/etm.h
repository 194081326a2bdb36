/* A Cortex-A57's ETM: turns what its CPU executed into trace. Only that CPU's thread calls it. */
#pragma once

#include "vboard/model/a64.h"
#include "vboard/model/view.h"

#define RETURN_STACK_DEPTH 15

/* The queue between the ETM and the trace bus. */
struct fifo {
	unsigned bandwidth;     /* the bytes that the bus takes in 1000 cycles; 0 for no limit */
	uint64_t level;         /* in thousandths of a byte */
	uint64_t bytes, cycles; /* when the level was worked out */
	bool overflowed;        /* and has not yet run empty */
};

/* One counter counts the laps of the timestamps' counter, and trace is on while it is at zero. */
struct strobe {
	int counter; /* UNKNOWN_ID if trace depends on none */
	unsigned laps, reload;
	uint64_t lap_start;
};

struct etm {
	uint8_t *window;
	bool has_el2; /* an ETMv4.2, which can trace CONTEXTIDR_EL2 as the VMID */
	bool enabled;

	/* Read from the registers when it is enabled. */
	uint32_t config;
	int trace_id;
	unsigned sync_period;      /* in bytes; 0 for none */
	unsigned timestamp_period; /* in cycles; 0 for none */
	struct view view;
	struct strobe strobe;

	bool tracing;           /* the last instruction was traced */
	bool at_boundary;       /* ...and an atom or exception has accounted for it */
	bool owes_address;      /* a decoder cannot tell where execution went from there */
	bool may_be_return;     /* ...unless the return stack tells it */
	bool owes_context;      /* even if it is unchanged */
	bool owes_timestamp;    /* at the next boundary */
	struct context context; /* the last one traced */
	uint64_t cycles;        /* an instruction takes one */
	uint64_t counted_at, stamped_at;
	uint64_t returns[RETURN_STACK_DEPTH]; /* a ring; the newest is just before `return_top` */
	unsigned return_top, return_count;
	struct packets packets;
	struct fifo fifo;
};

/* Puts the registers in their reset state. The caller sets where `packets` go. */
void etm_init(struct etm *etm, uint8_t *window, bool has_el2);
void etm_written(struct etm *etm, unsigned offset);
void etm_power_down(struct etm *etm);

/* The instructions from `start` up to `end` have run, and only the last can be a branch. */
void etm_executed(struct etm *etm, uint64_t start, uint64_t end, struct context context);

/* The last of them was `instruction`, which gives an atom. */
void etm_branched(struct etm *etm, const struct instruction *instruction, bool taken);

/* An exception was taken from `context`, and would return to `address`. */
void etm_exception(struct etm *etm, enum exception_type type, uint64_t address,
		   struct context context);

/* What runs next does not follow from what ran last. */
void etm_discontinuity(struct etm *etm);
