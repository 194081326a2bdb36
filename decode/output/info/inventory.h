/* What a recording holds and what decoding it needs, for people and as JSON. */
#pragma once

#include "decode/flow/flow.h"
#include "decode/image/code.h"

struct thread_entry {
	const struct thread *thread;
	uint64_t run_time;     /* on any CPU; UNKNOWN_TIME if the sideband does not tell */
	struct cpu_list *cpus; /* where it ran, or NULL */
	bool may_be_traced;    /* and it passes the filters */
};

struct inventory {
	const struct recording *recording;
	struct trace_clock clock;
	ARRAY(struct thread_entry) threads; /* the longest run time first */
	ARRAY(struct image *) binaries;     /* that traced threads had mapped; loaded, by name */
	uint64_t *sample_counts;            /* by event */
	size_t truncated_chunks;
	bool runs_code; /* some source traces instructions */
};

/* Free the inventory also after an error. */
MUST_CHECK struct error *inventory_take(const struct recording *recording, struct code *code,
					const struct flow_filter *filter,
					struct inventory *inventory);
void inventory_free(struct inventory *inventory);

void inventory_print(const struct inventory *inventory, FILE *out);
void inventory_json(const struct inventory *inventory, FILE *out);

/* As both forms name them. */
const char *input_kind_name(enum input_kind kind);
const char *image_state_name(enum image_state state);
const char *loss_cause_name(enum loss_cause cause);

#define MOST_SOURCE_OPTIONS 8

/* The names of what the source was set to trace, such as "timestamps". Returns how many. */
size_t source_options(const struct source *source, const char *names[MOST_SOURCE_OPTIONS]);
