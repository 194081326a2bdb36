/* The reports: sums of a whole trace, as tables that fit a terminal or as JSON. */
#pragma once

#include "common/json.h"
#include "decode/profile/event_sums.h"
#include "decode/profile/line_profile.h"
#include "decode/profile/profile.h"

struct report {
	FILE *out;
	struct json *json; /* an open object to add members to; NULL for text */
	size_t width;      /* of the text; longer names are cut */
	size_t limit;      /* the most rows of each table; 0: all */
	bool has_times;
};

/* The caller checks the stream for write errors. */

void report_functions(const struct report *report, const struct function_profile *profile);

/* `function` is the name that the trees were made for, or NULL. */
MUST_CHECK struct error *report_trees(const struct report *report,
				      const struct profile_trees *trees, const char *function);

/* Removes the rows that are over the limit. */
MUST_CHECK struct error *report_events(const struct report *report, struct event_sums *sums);

MUST_CHECK struct error *report_lines(const struct report *report,
				      const struct line_profile *profile);
