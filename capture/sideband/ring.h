/* Opening perf events, and reading the ring in which the kernel leaves their records. */
#pragma once

#include "capture/output.h"

/* That of Linux 4.9: nothing newer is needed. */
#define EVENT_ATTR_SIZE PERF_ATTR_SIZE_VER5

#define ANY_THREAD (-1)
#define ANY_CPU (-1)

/* A disabled event with the clock and sample ID that all of a capture's events share. */
struct perf_event_attr event_attr(uint32_t type, uint64_t config);

/* The error's `number` is the kernel's answer, and a refusal says how to get the right. */
MUST_CHECK struct error *event_open(const struct perf_event_attr *attr, const char *name, int tid,
				    int cpu, int *fd);

/* Each thread takes a descriptor for each CPU and event, and each file to embed takes one. */
void allow_many_files(void);

/* Whether this process may watch whole CPUs, and not only its user's threads. */
bool event_can_watch_cpus(void);

/* A zeroed one is not mapped. */
struct ring {
	struct perf_event_mmap_page *control;
	size_t size; /* of the data, a power of two */
	uint64_t tail;
};

MUST_CHECK struct error *ring_map(struct ring *ring, int fd, size_t size);
void ring_unmap(struct ring *ring);

/* Room for any record. */
union record_buffer {
	struct perf_event_header header;
	uint64_t words[(PERF_RECORD_MAX_SIZE + 1) / sizeof(uint64_t)];
};

/* In bytes. */
size_t ring_unread(const struct ring *ring);

/* For merging rings: if the oldest record is no later than `*time`, sets that to its time. */
bool ring_is_older(const struct ring *ring, uint64_t *time);

/* Moves the oldest record, which must be there, to `buffer`. */
struct record ring_take(struct ring *ring, union record_buffer *buffer);

/* Copies from a circular buffer, whose size is a power of two. */
void copy_from_circle(void *to, const void *circle, size_t circle_size, uint64_t offset,
		      size_t size);
