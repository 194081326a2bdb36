/*
 * Sets of address ranges that do not overlap, as search trees that share their nodes. A fork, or a
 * change that must leave the old set as it was, then costs a few nodes and not a copy of the set.
 */
#pragma once

#include "common/array.h"
#include "common/error.h"

/* A set is the index of its root. */
typedef uint32_t range_tree;

#define EMPTY_TREE 0

struct tree_node {
	uint64_t start, end;
	const void *value;
	range_tree left, right;
	uint32_t priority;
	bool visited;
};

/* Holds the nodes of all sets. A zeroed one is empty. */
struct forest {
	ARRAY(struct tree_node) nodes;
	size_t frozen; /* the nodes below this index are copied, never changed */
	uint64_t random;
	bool exhausted;
};

/* The value of the first range that ends after `address`, or NULL. */
const void *tree_first_from(const struct forest *forest, range_tree tree, uint64_t address);

/* The value of the range that holds `address`, or NULL. */
const void *tree_find(const struct forest *forest, range_tree tree, uint64_t address);

/*
 * Puts a range over whatever was there, or with NULL leaves a hole. Ranges that it overlaps are cut
 * back. Unless frozen, the old set is lost.
 */
MUST_CHECK struct error *tree_put(struct forest *forest, range_tree *tree, uint64_t start,
				  uint64_t end, const void *value);

/* Keeps every present set as it is. */
void forest_freeze(struct forest *forest);

/* Calls `visit` for each value of a frozen set, but may skip those that an earlier call saw. */
void tree_visit_new(struct forest *forest, range_tree tree, void (*visit)(const void *value));
