/*
 * The last moments of a capture, in bounded memory. The trace stays in the sinks, which wrap, until
 * it is wanted. This keeps the sideband that explains it, and the chunks that have been read.
 */
#pragma once

#include "capture/session/session.h"

#define DEFAULT_SIDEBAND_SIZE (16 * MIB)
#define SMALLEST_SIDEBAND_SIZE (256 * KIB)

struct backlog;

/*
 * For an open session, which must outlive it and not be connected yet. `sideband_size` is for what
 * is past; what is true now is kept besides.
 */
MUST_CHECK struct error *backlog_open(struct session *session, uint64_t sideband_size,
				      struct backlog **backlog);

/* Takes what the session sends. */
struct capture_output backlog_input(struct backlog *backlog);

/* Call it just before the back end starts. All earlier trace is dropped. */
MUST_CHECK struct error *backlog_begin(struct backlog *backlog);

/* The trace stopped at `time`. What explains it is kept until the next backlog_begin(). */
void backlog_end(struct backlog *backlog, uint64_t time);

/* Drops the chunks that had ended by then. */
void backlog_drop_trace(struct backlog *backlog, uint64_t time);

/* Forgets what the sinks have overwritten. Call it again within backlog_period(). */
void backlog_tend(struct backlog *backlog);
uint64_t backlog_period(const struct backlog *backlog);

/* The time that the chunks which have been read may cover, if the last stop was at `to`. */
struct trace_span backlog_span(const struct backlog *backlog, uint64_t to);

/* Sends the records, chunks and losses of the span, and warns if its sideband is not all there. */
MUST_CHECK struct error *backlog_replay(const struct backlog *backlog, struct trace_span span,
					const struct capture_output *output,
					struct notes *warnings);

struct sink_backlog {
	uint64_t size;
	bool has_wrapped;
	uint64_t time; /* about how much it holds; UNKNOWN_TIME if its pointer does not tell */
};

/* For the plan's sink of that index. */
struct sink_backlog backlog_of_sink(const struct backlog *backlog, size_t index);

/* Accepts NULL. */
void backlog_close(struct backlog *backlog);
