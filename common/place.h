/* Writing at a known place in a recording's files, which may lie at the far end of a stream. */
#pragma once

#include "common/stream.h"

/* An open file, and its name for messages. Threads can share one. */
struct named_file {
	int fd;
	const char *name;
	struct stream_sender *stream; /* in place of `fd`; or NULL */
	enum stream_frame_kind kind;  /* which of the stream's two files it is */
};

MUST_CHECK struct error *write_at(struct named_file file, uint64_t offset, const void *bytes,
				  size_t size);

/* From a stream's file, only the start of FILE.part can be copied, and only to FILE. */
MUST_CHECK struct error *copy_at(struct named_file to, uint64_t to_offset, struct named_file from,
				 uint64_t from_offset, uint64_t size);

/* For cleaning up after an error: if this fails too, readers skip what is left. */
void cut_at(struct named_file file, uint64_t size);

/*
 * Each AUXTRACE record's `reference` is the offset of the one before, so that the index can be
 * made from the file, and takes no memory however long the recording is.
 */
struct chunk_chain {
	uint64_t count, last;
};

MUST_CHECK struct error *index_chunks_at(struct named_file file, uint64_t offset,
					 struct chunk_chain chain);
