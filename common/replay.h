/* Does the writes of a stream again, as its bytes arrive. */
#pragma once

#include "common/array.h"
#include "common/place.h"

/* Set the first fields, and zero the rest. */
struct replay {
	const char *name;
	/* Makes the two files, empty, before the first write. If NULL, nothing is written. */
	struct error *(*create)(void *context, struct named_file *file, struct named_file *part);
	void *context;
	int output_fd; /* for the command's output; or 0 to drop it */

	struct named_file file, part;
	uint64_t file_size, part_size;
	uint64_t offset; /* in the stream, of what is not done yet */
	bool has_recording, has_index, has_trailer, is_whole;
	ARRAY(uint8_t) waiting; /* the beginning of a frame */
};

/* A frame that no recorder sends is an ERROR_DAMAGED. Feed nothing more after an error. */
MUST_CHECK struct error *replay_feed(struct replay *replay, const void *bytes, size_t size);

#define AUTO_REPLAY CLEANUP(replay_free)
void replay_free(struct replay *replay);
