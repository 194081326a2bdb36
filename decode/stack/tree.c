/* The call tree, with a hash table that is chained through its nodes to keep it small. */
#include "decode/stack/tree.h"

#define FIRST_BUCKET_COUNT 1024
#define NOT_HASHED UINT32_MAX

static uint32_t *bucket_of(const struct call_tree *tree, uint32_t parent,
			   const struct function *function)
{
	uint64_t hash = ((uint64_t)parent << 32 | function->index) * 0x9e3779b97f4a7c15ULL;

	return &tree->buckets.items[(hash ^ hash >> 32) & (tree->buckets.count - 1)];
}

static void link_node(struct call_tree *tree, uint32_t index)
{
	struct node *node = &tree->nodes.items[index];
	uint32_t *bucket = bucket_of(tree, node->parent, node->function);

	node->next_in_bucket = *bucket;
	*bucket = index;
}

static struct error *grow_buckets(struct call_tree *tree)
{
	TRY_ALLOC(array_extend(&tree->buckets, MAX(2 * tree->buckets.count, FIRST_BUCKET_COUNT)));
	memset(tree->buckets.items, 0, tree->buckets.count * sizeof *tree->buckets.items);
	for (uint32_t index = 1; index < tree->nodes.count; index++)
		if (!call_tree_is_private(tree, index))
			link_node(tree, index);
	return NULL;
}

struct error *call_tree_private_child(struct call_tree *tree, uint32_t parent,
				      const struct function *function, uint32_t *child)
{
	const struct node node = { function, parent, .next_in_bucket = NOT_HASHED };

	TRY_ALLOC(array_extend(&tree->nodes, NO_STACK + 1));
	TRY_ALLOC(array_push(&tree->nodes, node));
	*child = tree->nodes.count - 1;
	return NULL;
}

bool call_tree_is_private(const struct call_tree *tree, uint32_t node)
{
	return tree->nodes.items[node].next_in_bucket == NOT_HASHED;
}

uint32_t call_tree_find(const struct call_tree *tree, uint32_t parent,
			const struct function *function)
{
	const struct node *nodes = tree->nodes.items;
	uint32_t index = tree->buckets.count ? *bucket_of(tree, parent, function) : NO_STACK;

	while (index && (nodes[index].parent != parent || nodes[index].function != function))
		index = nodes[index].next_in_bucket;
	return index;
}

struct error *call_tree_child(struct call_tree *tree, uint32_t parent,
			      const struct function *function, uint32_t *child)
{
	*child = call_tree_find(tree, parent, function);
	if (*child)
		return NULL;
	if (tree->nodes.count >= tree->buckets.count)
		TRY(grow_buckets(tree));
	TRY(call_tree_private_child(tree, parent, function, child));
	link_node(tree, *child);
	return NULL;
}

void call_tree_free(struct call_tree *tree)
{
	array_free(&tree->nodes);
	array_free(&tree->buckets);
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
