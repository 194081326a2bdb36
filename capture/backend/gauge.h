/* How full a sink is, from its write pointer: an ETF or ETR raises no interrupt before it wraps. */
#pragma once

#include "capture/topology/topology.h"

struct gauge {
	const struct sink *sink;
	int status_fd, pointer_fd; /* -1 for a sink that has no such registers */
	uint64_t capacity;         /* how much of the buffer may be used */
	uint64_t base;             /* the buffer's address; UINT64_MAX until it has been seen */
	bool base_is_exact;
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
