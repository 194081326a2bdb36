/*
 * Sets of mappings that do not overlap, as search trees that share their nodes. A fork, or a change
 * that must leave the old set as it was, then costs a few nodes and not a copy of the set.
 */
#pragma once

#include "decode/image/code.h"

/* A set is the index of its root. */
typedef uint32_t mapping_tree;

#define EMPTY_TREE 0

struct tree_node {
	struct mapping *mapping;
	mapping_tree left, right;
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

/* The first mapping that ends after `address`, or NULL. */
struct mapping *tree_first_from(const struct forest *forest, mapping_tree tree, uint64_t address);

static inline struct mapping *tree_find(const struct forest *forest, mapping_tree tree,
					uint64_t address)
{
	struct mapping *mapping = tree_first_from(forest, tree, address);

	return mapping && mapping->start <= address ? mapping : NULL;
}

/* Adds `mapping` in place of all that start inside it. Unless frozen, the old set is lost. */
MUST_CHECK struct error *tree_put(struct forest *forest, mapping_tree *tree,
				  struct mapping *mapping);

/* Keeps every present set as it is. */
void forest_freeze(struct forest *forest);

/* Calls `visit` for each mapping of a frozen set, but may skip those that an earlier call saw. */
void tree_visit_new(struct forest *forest, mapping_tree tree, void (*visit)(struct mapping *));
