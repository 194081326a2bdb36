/* The options that the host commands share. */
#pragma once

#include "cli/options.h"
#include "decode/output/job.h"

#define UNSET (-1) /* of an int whose option was not given */

struct chosen_id {
	bool given;
	int id;
};

struct time_bound {
	bool given;
	bool relative; /* to the start of the recording */
	uint64_t time;
};

struct time_window {
	struct time_bound start, end;
};

/* Zeroed, it holds the defaults. */
struct host_options {
	struct job_options job; /* its filter is completed by host_options_filter() */
	bool strict;
	struct string_list collapsed;

	const char *symfs, *vmlinux;
	struct string_list images;
	bool debuginfod;

	struct chosen_id pid, tid;
	struct time_window window;

	const char *buffer, *protocol, *framing;
	struct string_list registers;
};

extern const struct option_spec general_options[], code_options[], filter_options[],
	start_options[], input_options[], stack_options[];

/* For a command's table of groups. `offset` is that of the host_options in its settings. */
/* clang-format off */
#define HOST_OPTION_GROUPS(offset)                                                                 \
	{ NULL, general_options, (offset) },                                                       \
	{ "Finding the code", code_options, (offset) },                                            \
	{ "Filters", filter_options, (offset) },                                                   \
	{ "Snapshots and bare dumps", input_options, (offset) }

/* The same for a command that follows calls. */
#define WALK_OPTION_GROUPS(offset)                                                                 \
	HOST_OPTION_GROUPS(offset), { "Calls and events", stack_options, (offset) }
/* clang-format on */

/* The filters, with times on the recording's clock. */
MUST_CHECK struct error *host_options_filter(const struct host_options *options,
					     const struct recording *recording,
					     struct flow_filter *filter);

/* Each takes an option's value, or UNSET. A table is fitted to standard output. */
void host_options_set_weight(struct host_options *options, int weight);
void host_options_fit_table(struct host_options *options, int limit);

/* The input and the options that open it and its code, as words for a shell. Free the result. */
MUST_CHECK char *host_options_input_words(const struct host_options *options, const char *input);

void host_options_free(struct host_options *options);
