/* A treap, ordered by address, that copies the path to each change. */
#include "decode/image/spaces/mapping_tree.h"

#include <sys/random.h>

#define MAX_NODES (1U << 25)

struct mapping *tree_first_from(const struct forest *forest, mapping_tree tree, uint64_t address)
{
	struct mapping *first = NULL;

	while (tree) {
		const struct tree_node *node = &forest->nodes.items[tree];

		if (node->mapping->end <= address) {
			tree = node->right;
			continue;
		}
		first = node->mapping;
		if (first->start <= address)
			break;
		tree = node->left;
	}
	return first;
}

/* Priorities shape the tree and change no answer. If a file could predict them, it could make the
 * tree as deep as it is large. */
static uint32_t next_priority(struct forest *forest)
{
	if (!forest->random && getrandom(&forest->random, sizeof forest->random, GRND_NONBLOCK) < 0)
		forest->random = (uintptr_t)forest;
	forest->random = forest->random * 6364136223846793005ULL + 1442695040888963407ULL;
	return forest->random >> 32;
}

static mapping_tree add_node(struct forest *forest, struct tree_node node)
{
	node.visited = false;
	if (forest->nodes.count >= MAX_NODES || !array_push(&forest->nodes, node)) {
		forest->exhausted = true;
		return EMPTY_TREE;
	}
	return forest->nodes.count - 1;
}

static mapping_tree with_children(struct forest *forest, mapping_tree tree, mapping_tree left,
				  mapping_tree right)
{
	struct tree_node node = forest->nodes.items[tree];

	if (node.left == left && node.right == right)
		return tree;
	node.left = left;
	node.right = right;
	if (tree < forest->frozen)
		return add_node(forest, node);
	forest->nodes.items[tree] = node;
	return tree;
}

struct halves {
	mapping_tree below, rest;
};

static struct halves split(struct forest *forest, mapping_tree tree, uint64_t address)
{
	if (!tree)
		return (struct halves){ EMPTY_TREE, EMPTY_TREE };

	struct tree_node node = forest->nodes.items[tree];
	struct halves halves;

	if (node.mapping->start < address) {
		halves = split(forest, node.right, address);
		halves.below = with_children(forest, tree, node.left, halves.below);
	} else {
		halves = split(forest, node.left, address);
		halves.rest = with_children(forest, tree, halves.rest, node.right);
	}
	return halves;
}

static mapping_tree join(struct forest *forest, mapping_tree low, mapping_tree high)
{
	if (!low || !high)
		return low ?: high;

	struct tree_node a = forest->nodes.items[low], b = forest->nodes.items[high];

	if (a.priority > b.priority)
		return with_children(forest, low, a.left, join(forest, a.right, high));
	return with_children(forest, high, join(forest, low, b.left), b.right);
}

struct error *tree_put(struct forest *forest, mapping_tree *tree, struct mapping *mapping)
{
	TRY_ALLOC(array_extend(&forest->nodes, EMPTY_TREE + 1));

	struct tree_node node = { .mapping = mapping, .priority = next_priority(forest) };
	struct halves halves = split(forest, *tree, mapping->start);
	mapping_tree above = split(forest, halves.rest, mapping->end).rest;

	*tree = join(forest, join(forest, halves.below, add_node(forest, node)), above);
	if (forest->nodes.count >= MAX_NODES)
		return error_hint(error_new("the recording changes its code mappings too often"),
				  "record for a shorter time, or fewer processes");
	return forest->exhausted ? error_no_memory() : NULL;
}

void forest_freeze(struct forest *forest)
{
	forest->frozen = forest->nodes.count;
}

void tree_visit_new(struct forest *forest, mapping_tree tree, void (*visit)(struct mapping *))
{
	while (tree && !forest->nodes.items[tree].visited) {
		struct tree_node *node = &forest->nodes.items[tree];

		node->visited = true;
		visit(node->mapping);
		tree_visit_new(forest, node->left, visit);
		tree = node->right;
	}
}
