/* Neither of these recurses, as a tree may be thousands of nodes deep. */
#include "decode/stack/tree_order.h"

static bool same_sort(const struct function *a, const struct function *b)
{
	return (a->kind == FUNCTION_LABEL) == (b->kind == FUNCTION_LABEL) &&
	       function_is_kernel(a) == function_is_kernel(b);
}

/* Static functions and inlined copies share names, which are all that a stack shows. */
static struct error *spell(struct stack_merger *merger, const struct function **function)
{
	const char *name = (*function)->name;
	struct map_entry *entry;

	for (uint64_t hash = function_name_hash(name);; hash++) {
		entry = map_add(&merger->spellings, hash);
		TRY_ALLOC(entry);
		if (!entry->pointer)
			entry->pointer = (void *)*function;
		const struct function *first = entry->pointer;

		if (strcmp(first->name, name) == 0 && same_sort(first, *function)) {
			*function = first;
			return NULL;
		}
	}
}

struct error *stack_merge(struct stack_merger *merger, uint32_t stack, uint32_t *merged)
{
	const struct node *nodes = merger->source->nodes.items;

	TRY_ALLOC(array_extend(&merger->merged_nodes, MAX(merger->source->nodes.count, 1)));
	uint32_t *known = merger->merged_nodes.items;

	for (uint32_t node = stack; node && !known[node]; node = nodes[node].parent)
		TRY_ALLOC(array_push(&merger->pending, node));
	while (merger->pending.count) {
		uint32_t node = merger->pending.items[--merger->pending.count];
		const struct function *function = nodes[node].function;

		if (merger->keep)
			TRY(merger->keep(merger->context, &function));
		if (!merger->by_function)
			TRY(spell(merger, &function));
		TRY(call_tree_child(&merger->merged, known[nodes[node].parent], function,
				    &known[node]));
	}
	*merged = known[stack];
	return NULL;
}

struct error *stack_merge_sums(struct stack_merger *merger, uint32_t stack, const struct node *sums)
{
	uint32_t merged;

	TRY(stack_merge(merger, stack, &merged));
	node_add(&merger->merged.nodes.items[merged], sums);
	return NULL;
}

void stack_merger_restart(struct stack_merger *merger, const struct call_tree *source)
{
	merger->source = source;
	array_free(&merger->merged_nodes);
}

void stack_merger_free(struct stack_merger *merger)
{
	call_tree_free(&merger->merged);
	array_free(&merger->merged_nodes);
	array_free(&merger->pending);
	map_free(&merger->spellings);
}

struct link {
	uint32_t first_child, next_sibling;
};

static int by_name_backward(const void *one, const void *other, void *nodes)
{
	const struct node *a = (const struct node *)nodes + *(const uint32_t *)one;
	const struct node *b = (const struct node *)nodes + *(const uint32_t *)other;

	return a->parent != b->parent ? COMPARE(a->parent, b->parent)
				      : strcmp(b->function->name, a->function->name);
}

static int by_instructions_backward(const void *one, const void *other, void *nodes)
{
	const struct node *a = (const struct node *)nodes + *(const uint32_t *)one;
	const struct node *b = (const struct node *)nodes + *(const uint32_t *)other;

	return a->parent == b->parent && a->instructions != b->instructions
		       ? COMPARE(a->instructions, b->instructions)
		       : by_name_backward(one, other, nodes);
}

static struct error *link_nodes(const struct call_tree *tree, enum sibling_order by,
				struct link *links)
{
	size_t count = tree->nodes.count - 1;
	AUTO_FREE uint32_t *order = calloc(count, sizeof *order);

	TRY_ALLOC(order);
	for (size_t i = 0; i < count; i++)
		order[i] = i + 1;
	if (by != ORDER_ANY)
		qsort_r(order, count, sizeof *order,
			by == ORDER_BY_NAME ? by_name_backward : by_instructions_backward,
			tree->nodes.items);
	for (size_t i = 0; i < count; i++) {
		struct link *parent = &links[tree->nodes.items[order[i]].parent];

		links[order[i]].next_sibling = parent->first_child;
		parent->first_child = order[i];
	}
	return NULL;
}

struct error *call_tree_visit(const struct call_tree *tree, const struct tree_visitor *visitor)
{
	if (tree->nodes.count <= 1)
		return NULL;
	AUTO_FREE struct link *links = calloc(tree->nodes.count, sizeof *links);
	uint32_t depth = 0;

	TRY_ALLOC(links);
	TRY(link_nodes(tree, visitor->order, links));
	for (uint32_t node = links[NO_STACK].first_child; node;) {
		TRY(visitor->enter(visitor->context, node, depth));
		if (links[node].first_child) {
			node = links[node].first_child;
			depth++;
			continue;
		}
		for (; node; node = tree->nodes.items[node].parent, depth--) {
			if (visitor->leave)
				TRY(visitor->leave(visitor->context, node, depth));
			if (links[node].next_sibling)
				break;
		}
		node = links[node].next_sibling;
	}
	return NULL;
}
