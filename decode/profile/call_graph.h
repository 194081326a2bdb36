/* What each line of each function ran: by itself, and through each function that it called. */
#pragma once

#include "decode/profile/series.h"

#define CALL_GRAPH_WANTS (WANT_CALLS | WANT_RANGES)

/* Its texts are the graph's own copies, so equal ones have equal pointers. */
struct graph_function {
	const char *name;   /* NULL for none */
	const char *binary; /* or NULL */
	struct source_line start;
};

struct graph_row {
	struct graph_function function;
	struct source_line line;      /* of its code, which may be inlined from another file */
	struct graph_function callee; /* none in the row for the line's own instructions */
	uint64_t calls;               /* whose entries were seen */
	uint64_t instructions;        /* with all that the callee called */
};

struct call_graph {
	ARRAY(struct graph_row) rows; /* by function, then line, then callee */
	struct pool texts;
};

/*
 * Reads the series to its end. Its walks must want CALL_GRAPH_WANTS, and no inlined frames. Free
 * the result also after an error.
 */
MUST_CHECK struct error *build_call_graph(struct series *series, struct call_graph *graph);

void call_graph_free(struct call_graph *graph);

static inline bool graph_functions_equal(const struct graph_function *a,
					 const struct graph_function *b)
{
	return a->name == b->name && a->binary == b->binary && a->start.file == b->start.file &&
	       a->start.line == b->start.line;
}

/* Where the source of a function begins: for a function without code or DWARF, nowhere. */
MUST_CHECK struct error *function_start_line(struct code *code, const struct function *function,
					     struct source_line *start);
