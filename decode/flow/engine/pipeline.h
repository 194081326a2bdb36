/* Cuts and decodes pieces on several threads, a bounded way ahead of whoever takes them. */
#pragma once

#include "decode/flow/engine/piece.h"

struct pipeline;

/*
 * `jobs` counts the calling thread, which decodes too whenever it would have to wait. The others
 * start with the first pipeline_next(); until then, `decoding` may change.
 */
MUST_CHECK struct error *pipeline_open(struct decoding *decoding, int jobs,
				       struct pipeline **pipeline);

/* Ends the other threads, and drops all pieces. Only pipeline_seek() can make it go on. */
void pipeline_stop(struct pipeline *pipeline);

/* Accepts NULL. */
void pipeline_close(struct pipeline *pipeline);

/* The source's next piece, or NULL after its last. It lives until the next call for that source. */
MUST_CHECK struct error *pipeline_next(struct pipeline *pipeline, uint32_t source,
				       struct piece **piece);

/* No source is read ahead for until its first pipeline_next(). Call it before any. */
void pipeline_hold(struct pipeline *pipeline);

/*
 * For a source that is held, and has no byte before `*position`: moves that on, to its first byte
 * or as far as has been read. If it stays, the source starts there, or is empty.
 */
MUST_CHECK struct error *pipeline_probe(struct pipeline *pipeline, uint32_t source,
					uint64_t *position);

/* Of a piece that continues no other. Zeroed, the source has no more. */
struct piece_origin {
	struct stream_position position;
	bool exists, is_first;
};

/* Drops all pieces. Each source goes on with that of its origin, or with NULL from its start. */
MUST_CHECK struct error *pipeline_seek(struct pipeline *pipeline,
				       const struct piece_origin *origins);

/* See streams_strays(). */
const struct stray *pipeline_strays(struct pipeline *pipeline, size_t *count);
