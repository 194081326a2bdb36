/*
 * The steps that the host commands share:
 *
 *	struct host host = { .options = &settings.host };
 *	struct error *error = host_open(&host, arguments);
 *	... host_start_flow(), read host.feed, write to standard output ...
 *	return host_finish(&host, error);
 */
#pragma once

#include "cli/command.h"
#include "cli/host/host_options.h"
#include "cli/host/progress.h"
#include "decode/output/summary.h"
#include "decode/walk/walk.h"

struct host {
	struct host_options *options;
	bool streams;        /* results come while decoding: progress must not cut into them */
	bool allows_no_code; /* it is no failure if no instruction is decoded */
	struct recording *recording;
	struct code *code;
	struct feed feed;         /* after host_start_flow() */
	struct walk *walk;        /* after host_start_walk() */
	struct notes notes;       /* the command's own; they join the account's */
	struct summary summary;   /* after host_summarise() */
	bool shows_progress;      /* private */
	struct progress progress; /* private */
};

/* Opens the input that `operands` name, or cstrace.data, and its code. Prints the input's notes. */
MUST_CHECK struct error *host_open(struct host *host, char **operands);

/* Fills `host->feed`, with the switches applied. `whole_threads` is as in flow_options. */
MUST_CHECK struct error *host_start_flow(struct host *host, bool whole_threads);

/* In its place: opens `host->walk`. `wants` and `inlines` are as in walk_options. */
MUST_CHECK struct error *host_start_walk(struct host *host, unsigned wants, bool inlines);

/*
 * After the last item: ends the progress line and fills `host->summary`, for summary_json().
 * Fails if no instruction was decoded, unless that is allowed; so call it before a result is
 * printed or kept. host_finish() calls it, if nobody did.
 */
MUST_CHECK struct error *host_summarise(struct host *host);

/* Prints `host->summary` and its notes to standard error. host_finish() does, if there is one. */
void host_print_account(const struct host *host);

/*
 * Flushes standard output, prints the notes, the account and `error` (which may be NULL), frees
 * all, the options' arrays too, and returns the exit status. Close what uses the feed before.
 */
int host_finish(struct host *host, struct error *error);
