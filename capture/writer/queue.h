/*
 * Feeds a writer from a thread of its own, so that the thread that watches the sink does not wait
 * for the disk. Nothing else may add records or chunks to the writer meanwhile. A failed write is
 * told by a later call, and nothing is written after it.
 */
#pragma once

#include "capture/writer/writer.h"

struct write_queue;

/* What has reached the file. */
struct written {
	uint64_t trace_bytes, until; /* the end of the last chunk; or 0 */
	bool failed;
};

MUST_CHECK struct error *write_queue_start(struct writer *writer, struct write_queue **queue);

/* It waits only when the disk is far behind, which bounds the memory. */
struct capture_output write_queue_input(struct write_queue *queue);

/* Has all that was added put on the disk, and does not wait for that. */
MUST_CHECK struct error *write_queue_flush(struct write_queue *queue);

/* Waits until a drain's trace can be added with no waiting. */
MUST_CHECK struct error *write_queue_wait(struct write_queue *queue);

/* As lend_priority(), to its thread. */
void write_queue_lend_priority(struct write_queue *queue, bool is_lent);

/* Writes the rest, and frees. Gives a failure that has not been told yet. Accepts NULL. */
MUST_CHECK struct error *write_queue_finish(struct write_queue *queue, struct written *written);
