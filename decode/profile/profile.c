/* Sums the call tree by function, or around one function. */
#include "decode/profile/profile.h"

/* A function's total is all that is met between entering and leaving its outermost node. */
struct summer {
	const struct call_tree *tree;
	struct pool *pool;
	ARRAY(const struct function *) kept; /* by the walk's functions: what each is summed as */
	struct function_profile *profile;    /* its functions go by index until the end */
	ARRAY(uint32_t) open; /* by function: how many of its nodes are on the path */
};

static struct error *enter_node(void *context, uint32_t index, uint32_t depth)
{
	struct summer *summer = context;
	struct function_profile *profile = summer->profile;
	const struct node *node = &summer->tree->nodes.items[index];

	if (!depth)
		return NULL;
	TRY_ALLOC(array_extend(&summer->kept, (size_t)node->function->index + 1));
	const struct function **kept = &summer->kept.items[node->function->index];

	if (!*kept) {
		*kept = node->function;
		TRY(pool_function(summer->pool, kept));
	}
	uint32_t function = (*kept)->index;

	TRY_ALLOC(array_extend(&profile->functions, function + 1));
	TRY_ALLOC(array_extend(&summer->open, function + 1));
	struct function_sums *sums = &profile->functions.items[function];

	if (summer->open.items[function]++ == 0) {
		sums->total -= profile->instructions;
		sums->time -= profile->time;
	}
	sums->function = *kept;
	sums->self += node->instructions;
	sums->self_time += node->time;
	sums->calls += node->calls;
	profile->instructions += node->instructions;
	profile->time += node->time;
	return NULL;
}

static struct error *leave_node(void *context, uint32_t index, uint32_t depth)
{
	struct summer *summer = context;

	if (!depth)
		return NULL;
	uint32_t function =
		summer->kept.items[summer->tree->nodes.items[index].function->index]->index;

	if (--summer->open.items[function] == 0) {
		summer->profile->functions.items[function].total += summer->profile->instructions;
		summer->profile->functions.items[function].time += summer->profile->time;
	}
	return NULL;
}

static struct error *sum_tree(void *context, const struct call_tree *tree)
{
	struct summer *summer = context;

	summer->tree = tree;
	return call_tree_visit(tree,
			       &(struct tree_visitor){ enter_node, leave_node, summer, ORDER_ANY });
}

static int by_self(const void *one, const void *other)
{
	const struct function_sums *a = one, *b = other;
	int order = COMPARE(b->self, a->self);

	order = order ? order : COMPARE(b->total, a->total);
	order = order ? order : strcmp(a->function->name, b->function->name);
	return order ? order : COMPARE(a->function->index, b->function->index);
}

static struct error *sum_walks(struct series *series, struct summer *summer)
{
	do {
		array_free(&summer->kept);
		TRY(walk_harvest(series->walk, sum_tree, summer));
		TRY(series->next(series));
	} while (!series->is_over);
	return NULL;
}

struct error *profile_functions(struct series *series, struct function_profile *profile)
{
	struct summer summer = { .pool = series->pool, .profile = profile };
	struct error *error = sum_walks(series, &summer);
	size_t kept = 0;

	array_free(&summer.kept);
	array_free(&summer.open);
	TRY(error);
	array_for_each (sums, &profile->functions)
		if (sums->total || sums->time)
			profile->functions.items[kept++] = *sums;
	profile->functions.count = kept;
	array_sort(&profile->functions, by_self);
	return NULL;
}

/* Cuts a merged tree at the outermost nodes of one function. */
struct focus {
	const char *name;
	const struct call_tree *tree;
	struct call_tree callers, callees;
	ARRAY(uint32_t) path; /* in `callees`, while at or below such a node */
	uint32_t caller;      /* in `callers`, the end of that node's stack */
};

static struct error *add_callers(struct focus *focus, uint32_t index)
{
	const struct node *nodes = focus->tree->nodes.items;

	focus->caller = NO_STACK;
	for (uint32_t outer = index; outer; outer = nodes[outer].parent) {
		TRY(call_tree_child(&focus->callers, focus->caller, nodes[outer].function,
				    &focus->caller));
		focus->callers.nodes.items[focus->caller].calls += nodes[index].calls;
	}
	return NULL;
}

static struct error *enter_focus(void *context, uint32_t index, uint32_t depth)
{
	struct focus *focus = context;
	const struct node *node = &focus->tree->nodes.items[index];
	uint32_t callee = focus->path.count ? *array_last(&focus->path) : NO_STACK;

	if (!callee &&
	    (!depth || !function_is_named(node->function, focus->name, strlen(focus->name))))
		return NULL;
	if (!callee)
		TRY(add_callers(focus, index));
	TRY(call_tree_child(&focus->callees, callee, node->function, &callee));
	TRY_ALLOC(array_push(&focus->path, callee));
	node_add(&focus->callees.nodes.items[callee], node);
	focus->callers.nodes.items[focus->caller].instructions += node->instructions;
	focus->callers.nodes.items[focus->caller].time += node->time;
	return NULL;
}

static struct error *leave_focus(void *context, uint32_t index, uint32_t depth)
{
	struct focus *focus = context;

	(void)index;
	(void)depth;
	focus->path.count -= focus->path.count > 0;
	return NULL;
}

static void free_focus(struct focus *focus)
{
	call_tree_free(&focus->callers);
	call_tree_free(&focus->callees);
	array_free(&focus->path);
}

struct error *profile_trees(struct series *series, const char *function,
			    struct profile_trees *trees)
{
	CLEANUP(stack_merger_free) struct stack_merger merger = series_merger(series);
	CLEANUP(free_focus) struct focus focus = { function, .tree = &merger.merged };

	do {
		TRY(merge_walk(series->walk, &merger));
		TRY(series->next(series));
	} while (!series->is_over);
	array_for_each (node, &merger.merged.nodes)
		trees->instructions += node->instructions;
	if (!function)
		return flatten_tree(&merger.merged, ORDER_BY_INSTRUCTIONS, &trees->callees);
	TRY(call_tree_visit(&merger.merged,
			    &(struct tree_visitor){ enter_focus, leave_focus, &focus, ORDER_ANY }));
	TRY(flatten_tree(&focus.callers, ORDER_BY_INSTRUCTIONS, &trees->callers));
	return flatten_tree(&focus.callees, ORDER_BY_INSTRUCTIONS, &trees->callees);
}
