/*
 * The steps that the host commands share:
 *
 *	struct host host = { .options = &settings.host };
 *	struct error *error = host_open(&host, arguments);
 *	... output_run(output, &host.job) ...
 *	return host_finish(&host, error);
 */
#pragma once

#include "cli/command.h"
#include "cli/host/host_options.h"

/* It must not move. */
struct host {
	struct host_options *options;
	bool streams;           /* results come while decoding: progress must not cut into them */
	bool ends_with_account; /* with --json, the account is the last line of standard output */
	struct job job;         /* after host_open(); it writes to standard output */
	uint64_t began, drawn;  /* private: of the progress line, in nanoseconds; 0 for not yet */
};

/* Opens the input that `operands` name, or cstrace.data, and its code. Prints the input's notes. */
MUST_CHECK struct error *host_open(struct host *host, char **operands);

/* The same, for an output that TAKES_INPUTS: it opens the others as it goes. */
MUST_CHECK struct error *host_open_several(struct host *host, char **operands);

static inline bool are_several(char *const *operands)
{
	return operands[0] && operands[1];
}

/* An error if writing `output` would replace `input`. */
MUST_CHECK struct error *check_not_the_input(const char *input, const char *output);

/*
 * Flushes standard output, prints the notes, the account and `error` (which may be NULL), frees
 * all, the options' arrays too, and returns the exit status.
 */
int host_finish(struct host *host, struct error *error);
