/*
 * A node's children form a search tree of their own, which forks by the bits of their functions'
 * indexes. Most nodes have few children and got them lately, so it misses the cache less than a
 * hash table of all nodes would.
 */
#include "decode/stack/tree.h"

#define NOT_LINKED UINT32_MAX

/* The link to the child of `parent` that runs `function`, or else where that belongs. */
static uint32_t *link_to(const struct call_tree *tree, uint32_t parent,
			 const struct function *function)
{
	struct node *nodes = tree->nodes.items;
	uint32_t *link = &nodes[parent].child;

	for (uint32_t bits = function->index; *link && nodes[*link].function != function;
	     bits >>= 1)
		link = &nodes[*link].siblings[bits & 1];
	return link;
}

static struct error *add_node(struct call_tree *tree, struct node node, uint32_t *index)
{
	TRY_ALLOC(array_extend(&tree->nodes, NO_STACK + 1));
	TRY_ALLOC(array_push(&tree->nodes, node));
	*index = tree->nodes.count - 1;
	return NULL;
}

struct error *call_tree_private_child(struct call_tree *tree, uint32_t parent,
				      const struct function *function, uint32_t *child)
{
	return add_node(tree, (struct node){ function, parent, .siblings = { NOT_LINKED } }, child);
}

bool call_tree_is_private(const struct call_tree *tree, uint32_t node)
{
	return tree->nodes.items[node].siblings[0] == NOT_LINKED;
}

uint32_t call_tree_find(const struct call_tree *tree, uint32_t parent,
			const struct function *function)
{
	return tree->nodes.count ? *link_to(tree, parent, function) : NO_STACK;
}

struct error *call_tree_child(struct call_tree *tree, uint32_t parent,
			      const struct function *function, uint32_t *child)
{
	if ((*child = call_tree_find(tree, parent, function)))
		return NULL;
	TRY(add_node(tree, (struct node){ function, .parent = parent }, child));
	*link_to(tree, parent, function) = *child;
	return NULL;
}

void call_tree_free(struct call_tree *tree)
{
	array_free(&tree->nodes);
}

struct error *call_tree_path(const struct call_tree *tree, uint32_t stack, struct stack_path *path)
{
	const struct node *nodes = tree->nodes.items;
	size_t depth = 0;

	for (uint32_t node = stack; node; node = nodes[node].parent)
		depth++;
	TRY_ALLOC(array_reserve(path, depth));
	path->count = depth;
	for (uint32_t node = stack; node; node = nodes[node].parent)
		path->items[--depth] = nodes[node].function;
	return NULL;
}
