/* Hides frames from the calls view: the deep ones, those inside a library, and a chosen call's
 * callers. */
#pragma once

#include "decode/output/job.h"

/* Set the first three fields, and zero the rest. */
struct frame_filter {
	struct job *job;
	struct error *(*show)(void *context, const struct walk_event *event);
	void *context;
	ARRAY(struct filtered_thread) threads; /* by index */
	ARRAY(bool) has_matched;               /* by the options' `collapsed` */
};

/* Takes every event of a walk, and shows those that are left, with the depths that they then have.
 */
MUST_CHECK struct error *frame_filter_take(struct frame_filter *filter,
					   const struct walk_event *event);

/* At the end: notes the names that matched no file. */
MUST_CHECK struct error *frame_filter_finish(struct frame_filter *filter);

void frame_filter_free(struct frame_filter *filter);
