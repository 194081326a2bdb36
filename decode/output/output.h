/* What a view, a report or an export is. Each is defined in its own file, and listed in table.c. */
#pragma once

#include "decode/output/job.h"

/* The options that only some outputs heed. The others refuse them. */
enum takes {
	TAKES_SOURCE = 1 << 0,
	TAKES_LAST = 1 << 1,
	TAKES_MIN_DURATION = 1 << 2,
	TAKES_FUNCTION = 1 << 3,
	TAKES_WEIGHT = 1 << 4,
	TAKES_BINARY = 1 << 5,
	TAKES_SLICE_LIMITS = 1 << 6,
	TAKES_FRAME_FILTERS = 1 << 7,
	TAKES_INPUTS = 1 << 8, /* several: it reads the job's series, not its feed or walk */
};

struct output {
	const char *name;
	const char *help; /* one short line */
	unsigned takes;
	struct needs needs;
	/* Reads the job's feed or walk to the end, or until a write fails, and writes the result.
	 */
	struct error *(*write)(struct job *job);

	const char *usual_name; /* of an export's file or folder */
	bool is_folder, is_binary;
};
