/* How full a sink is, from its write pointer: an ETF or ETR raises no interrupt before it wraps. */
#pragma once

#include "capture/backend/scatter.h"
#include "capture/topology/topology.h"

/* In bytes per microsecond: about what four Cortex-A57s, or one fast core, make at most. */
#define FASTEST_TRACE 1024

struct gauge {
	const struct sink *sink;
	/* -1 for a sink that has no such registers. An SMB has a read pointer for a status. */
	int status_fd, pointer_fd;
	uint64_t capacity; /* how much of the buffer may be used */
	uint64_t base;     /* the buffer's address; UINT64_MAX until it has been seen */
	bool base_is_exact;
	bool is_scattered; /* `base` is then the address of a table */
	bool is_timed;     /* it shows nothing, and is taken to fill as fast as any trace can */
	struct scatter_table table;
	uint64_t since;
};

struct gauge gauge_open(const struct sink *sink, uint64_t capacity);
void gauge_close(struct gauge *gauge);

/* With descriptors of its own, for another thread. After each start, let it follow the original. */
struct gauge gauge_copy(const struct gauge *original);
void gauge_follow(struct gauge *copy, const struct gauge *original);

/* For when the sink is about to start, perhaps with another buffer. */
void gauge_reset(struct gauge *gauge);

/*
 * From 0 to 100, which means that the sink has wrapped; 0 if it is stopped. Old kernels do not show
 * where the buffer is, so the first reading after a reset should come as soon as the sink runs.
 */
int gauge_read(struct gauge *gauge);

/* Where the sink will write next. */
uint64_t gauge_pointer(const struct gauge *gauge);
