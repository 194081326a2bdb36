/*
 * The call tree that all threads share. A stack is the index of its innermost node, and a root is
 * labelled with the name of the threads below it.
 *
 * When a return reveals an outer frame, the "[unknown]" node that stood for it is renamed, so a
 * stack that is read at the end of a walk may say more than it did at the time. For the same
 * reason, two nodes may spell the same stack.
 */
#pragma once

#include "decode/stack/function.h"

#define NO_STACK 0 /* the parent of the roots */

/* Past either limit, a stack goes on as "[truncated]" and its innermost function. */
#define MAX_TREE_DEPTH 1024
#define MAX_TREE_NODES 750000

struct node {
	const struct function *function;
	uint32_t parent;
	uint32_t child, siblings[2]; /* only for finding children */
	/* With this node innermost, and selected. */
	uint64_t instructions, time, calls;
};

static inline void node_add(struct node *node, const struct node *more)
{
	node->instructions += more->instructions;
	node->time += more->time;
	node->calls += more->calls;
}

struct call_tree {
	ARRAY(struct node) nodes; /* they move as the tree grows */
};

/* The child of `parent` that runs `function`, or NO_STACK. */
uint32_t call_tree_find(const struct call_tree *tree, uint32_t parent,
			const struct function *function);

/* Finds or adds the child of `parent` that runs `function`. A zeroed tree is empty. */
MUST_CHECK struct error *call_tree_child(struct call_tree *tree, uint32_t parent,
					 const struct function *function, uint32_t *child);

/* Adds a child that call_tree_child() never finds, so that it can be renamed and moved. */
MUST_CHECK struct error *call_tree_private_child(struct call_tree *tree, uint32_t parent,
						 const struct function *function, uint32_t *child);

bool call_tree_is_private(const struct call_tree *tree, uint32_t node);

void call_tree_free(struct call_tree *tree);

/* The functions of a stack: the thread's name, then from the outermost to the innermost. */
struct stack_path {
	const struct function **items; /* as in array.h */
	size_t count, capacity;
};

/* Replaces the contents of `path`. */
MUST_CHECK struct error *call_tree_path(const struct call_tree *tree, uint32_t stack,
					struct stack_path *path);
