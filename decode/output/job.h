/* The work of one command on one recording: the pipeline that an output reads, and where it writes.
 */
#pragma once

#include "decode/output/total.h"
#include "decode/position/route.h"
#include "decode/profile/calls.h"
#include "decode/profile/weights.h"

/* The Nth call of a function. */
struct call_choice {
	const char *function; /* NULL if none is chosen */
	uint64_t number;      /* from 1 */
};

/* What the user chose. Zeroed, it holds the defaults. */
struct job_options {
	enum engine engine;
	int jobs;
	struct flow_filter filter;
	const char *switch_on, *switch_off; /* as in walk_options */
	struct call_choice call;
	uint64_t min_duration;
	bool no_inline;

	bool json;
	bool source;          /* show source lines */
	uint64_t last;        /* only so much of the end of each thread; 0: all */
	const char *function; /* or NULL */
	const char *binary;   /* or NULL */
	enum weight weight;
	bool has_weight;              /* it was chosen */
	const char *const *collapsed; /* the files whose inner calls are hidden */
	size_t collapsed_count;
	size_t width;              /* of a table; longer names are cut */
	size_t limit;              /* the most rows of each table; 0: all */
	int max_slices, max_depth; /* 0: the default */
	const char *path;          /* of an export, as given */
	char *const *inputs;       /* if there are several */
	size_t input_count;
	const char *input_words; /* that name the input and its code to a shell */
};

enum stage {
	STAGE_RECORDING, /* nothing is decoded */
	STAGE_FLOW,      /* `feed`, with the switches applied */
	STAGE_WALK,      /* `walk`, which reads `feed` */
};

/* What an output reads. */
struct needs {
	enum stage stage;
	bool whole_threads; /* STAGE_FLOW: as in flow_options */
	unsigned wants;     /* STAGE_WALK: these two as in walk_options */
	bool inlines;
	bool no_code; /* it is no failure if no instruction is decoded */
};

struct job;

/* How a job keeps its caller informed. */
struct job_observer {
	void (*progress)(void *context, uint64_t done_bytes, uint64_t total_bytes);
	void (*decoded)(void *context); /* there will be no more progress */
	/* For an output whose account does not outlive it: the time to show `summary`. */
	struct error *(*conclude)(void *context);
	/* Opens another input, as the first was: sets `recording`, `code` and the filter. */
	struct error *(*open)(void *context, const char *path);
	void *context;
};

struct job {
	struct job_options options;
	struct job_observer observer;
	struct recording *recording;
	struct code *code;
	FILE *out;          /* the caller checks it for write errors */
	const char *folder; /* in its place, for an export that is one; it is empty */

	struct call_id call; /* these two after job_find_call() */
	uint64_t call_time;
	struct needs needs; /* these six after job_start() */
	struct feed feed;
	struct walk *walk;
	struct index_options indexing; /* for an index that fits them */
	struct route *route;           /* NULL unless parts of the trace are left out */
	struct series series;          /* of all inputs: reading it changes the fields above */
	struct total *total;           /* if there are several */
	struct account *account;       /* the summary's */
	struct notes notes;            /* the output's own; they join the account's */
	struct summary summary;        /* after job_summarise() */
};

/* Finds the options' `call`, if there is one, and narrows their filter to its thread. */
MUST_CHECK struct error *job_find_call(struct job *job);

/* It calls job_find_call(), unless that was done. */
MUST_CHECK struct error *job_start(struct job *job, struct needs needs);

/*
 * After the last item: fills `summary`, unless that is done, and adds the new `notes` to it. Fails
 * if no instruction was decoded, unless that is allowed; so call it before a result is printed or
 * kept.
 */
MUST_CHECK struct error *job_summarise(struct job *job);

/* At the end of a walk: how many instructions it selected. */
uint64_t job_instructions(const struct job *job);

/* Whether a started job weighs calls by time, which is the default where there are times. */
bool job_weighs_time(const struct job *job);

/* Another pass over the job's recording, with the same options. Start it, and end it with
 * job_stop(). */
struct job job_pass(const struct job *job);

/* The same, of one call alone. */
struct job job_pass_of_call(const struct job *job, const struct call *call);

/*
 * Gives `calls` of `function` their numbers, in a pass of its own. No filter changes a number, but
 * the processes that a recording hides are counted only if the filters ask for one of them.
 */
MUST_CHECK struct error *job_number_calls(const struct job *job, const char *function,
					  struct call *calls, size_t count);
bool job_numbers_all_processes(const struct job *job);

/* Accepts a zeroed job. */
void job_stop(struct job *job);

/* Closes the recording and the code too. What is known of earlier inputs stays. */
void job_close_input(struct job *job);

void job_close(struct job *job);
