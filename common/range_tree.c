/* A treap, ordered by address, that copies the path to each change. */
#include "common/range_tree.h"

#include <sys/random.h>

#define MAX_NODES (1U << 25)

static const struct tree_node *first_from(const struct forest *forest, range_tree tree,
					  uint64_t address)
{
	const struct tree_node *first = NULL;

	while (tree && !(first && first->start <= address)) {
		const struct tree_node *node = &forest->nodes.items[tree];

		if (node->end > address)
			first = node;
		tree = first == node ? node->left : node->right;
	}
	return first;
}

const void *tree_first_from(const struct forest *forest, range_tree tree, uint64_t address)
{
	const struct tree_node *node = first_from(forest, tree, address);

	return node ? node->value : NULL;
}

const void *tree_find(const struct forest *forest, range_tree tree, uint64_t address)
{
	const struct tree_node *node = first_from(forest, tree, address);

	return node && node->start <= address ? node->value : NULL;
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

static range_tree add_node(struct forest *forest, struct tree_node node)
{
	node.visited = false;
	if (forest->nodes.count >= MAX_NODES || !array_push(&forest->nodes, node)) {
		forest->exhausted = true;
		return EMPTY_TREE;
	}
	return forest->nodes.count - 1;
}

static range_tree with_children(struct forest *forest, range_tree tree, range_tree left,
				range_tree right)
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
	range_tree below, rest;
};

static struct halves split(struct forest *forest, range_tree tree, uint64_t address)
{
	if (!tree)
		return (struct halves){ EMPTY_TREE, EMPTY_TREE };

	struct tree_node node = forest->nodes.items[tree];
	struct halves halves;

	if (node.start < address) {
		halves = split(forest, node.right, address);
		halves.below = with_children(forest, tree, node.left, halves.below);
	} else {
		halves = split(forest, node.left, address);
		halves.rest = with_children(forest, tree, halves.rest, node.right);
	}
	return halves;
}

static range_tree join(struct forest *forest, range_tree low, range_tree high)
{
	if (!low || !high)
		return low ?: high;

	struct tree_node a = forest->nodes.items[low], b = forest->nodes.items[high];

	if (a.priority > b.priority)
		return with_children(forest, low, a.left, join(forest, a.right, high));
	return with_children(forest, high, join(forest, low, b.left), b.right);
}

/* A set of one range, or of none. */
static range_tree leaf(struct forest *forest, uint64_t start, uint64_t end, const void *value)
{
	struct tree_node node = { start, end, value, .priority = next_priority(forest) };

	return value && start < end ? add_node(forest, node) : EMPTY_TREE;
}

/* The range that `address` would cut in two, or else an empty one there. */
static struct tree_node range_across(const struct forest *forest, range_tree tree, uint64_t address)
{
	const struct tree_node *node = first_from(forest, tree, address);

	return node && node->start < address
		       ? *node
		       : (struct tree_node){ .start = address, .end = address };
}

struct error *tree_put(struct forest *forest, range_tree *tree, uint64_t start, uint64_t end,
		       const void *value)
{
	if (end <= start)
		return NULL;
	TRY_ALLOC(array_extend(&forest->nodes, EMPTY_TREE + 1));

	struct tree_node head = range_across(forest, *tree, start);
	struct tree_node tail = range_across(forest, *tree, end);
	struct halves halves = split(forest, *tree, head.start);
	range_tree above = split(forest, halves.rest, end).rest;

	*tree = join(forest, halves.below, leaf(forest, head.start, start, head.value));
	*tree = join(forest, *tree, leaf(forest, start, end, value));
	*tree = join(forest, *tree, leaf(forest, end, tail.end, tail.value));
	*tree = join(forest, *tree, above);
	if (forest->nodes.count >= MAX_NODES)
		return error_hint(error_new("the recording changes its mappings too often"),
				  "record for a shorter time, or fewer processes");
	return forest->exhausted ? error_no_memory() : NULL;
}

void forest_freeze(struct forest *forest)
{
	forest->frozen = forest->nodes.count;
}

void tree_visit_new(struct forest *forest, range_tree tree, void (*visit)(const void *value))
{
	while (tree && !forest->nodes.items[tree].visited) {
		struct tree_node *node = &forest->nodes.items[tree];

		node->visited = true;
		visit(node->value);
		tree_visit_new(forest, node->left, visit);
		tree = node->right;
	}
}
