/* What the reports share: they are sums of a whole trace, as tables that fit a terminal or as JSON.
 */
#pragma once

#include "decode/output/format.h"
#include "decode/output/output.h"

/* It must not move. */
struct report {
	FILE *out;
	struct json *json;   /* an open object to add members to; NULL for text */
	size_t width, limit; /* as in job_options */
	bool has_times;
	const struct summary *summary;
	struct json object; /* private */
};

/* Once the sums are taken: summarises the job, and writes what stands above every report. */
MUST_CHECK struct error *report_begin(struct job *job, struct report *report);

/* Writes what ends every report, unless there is an `error`, which it returns. */
MUST_CHECK struct error *report_end(struct report *report, struct error *error);

/* What is left of a line after `used` columns; always enough for a short name. */
size_t room_after(const struct report *report, size_t used);

/* How many of `count` rows to show. */
static inline size_t rows_shown(const struct report *report, size_t count)
{
	return report->limit && report->limit < count ? report->limit : count;
}

/* Says how many rows were left out, if any were. */
void print_left_out(const struct report *report, size_t count, const char *what);

/* Adds a name to a line of them, wrapped to `indent`. Returns the column after it. */
size_t print_wrapped(const struct report *report, const char *name, bool is_first, size_t column,
		     size_t indent);

/* Ends a line with the frames of `path` after the thread's name, from `indent` on. */
void print_stack(const struct report *report, const struct stack_path *path, size_t indent);

/* Ends a line, of which `used` columns are taken, with the name and, if it fits, the file. */
void print_function(const struct report *report, const struct function *function, bool with_file,
		    size_t used);

struct share {
	uint64_t instructions, time;
};

/* A table of the parts of `all`: its heading, and the start of a row, whose columns it returns. */
void print_share_heading(const struct report *report, struct share all, const char *heading);
size_t print_shares(const struct report *report, struct share part, struct share all);
