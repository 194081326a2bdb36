/* The spaces that a process may have had when some code ran, as times are inexact. */
#pragma once

#include "common/range_tree.h"
#include "decode/image/code.h"

/* Those of one process lie in an array, by time. */
struct space {
	const struct forest *forest;
	range_tree tree;
	uint32_t index;        /* dense among the spaces of all processes, and 0 for others */
	uint64_t since, until; /* `until` is UNKNOWN_TIME for the last */
	const struct thread *changer; /* whose system call began it, or NULL */
	uint32_t execs;               /* that its process had made */
	bool is_racy; /* a later one may begin while another thread runs user code */
};

/* It was one of those from `first` to `last`. */
struct view {
	const struct space *first, *last;
};

static inline bool view_equal(struct view a, struct view b)
{
	return a.first == b.first && a.last == b.last;
}

/* Those of `thread` during the span. See code_space(). */
struct view code_view(struct code *code, uint32_t source, const struct thread *thread,
		      struct time_span when);

/* With more spaces than this, a view does not look at them all. */
#define MAX_SPACES_COMPARED 256

/* What view_mapping() gives where spaces have different code. It has no region. */
extern const struct mapping ambiguous_mapping;

/*
 * What the spaces have at `address`. Those that have nothing there do not count: the code ran, so
 * it was none of them. NULL if all have nothing.
 */
const struct mapping *view_mapping(struct view view, uint64_t address);

/* For what view_mapping() gave, once it is loaded. */
static inline bool mapping_has_code(const struct mapping *mapping, uint64_t address)
{
	return mapping && mapping->region && address - mapping->start < mapping->region->size;
}

/* Whether it has other code than the space before it at some address. Not for the first. */
bool space_replaces_code(const struct space *space);
