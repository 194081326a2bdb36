/* Moves the task's stack and clocks along a batch, and adds what it ran to the tree. */
#include "decode/walk/ranges.h"

#include "decode/stack/callees.h"
#include "decode/stack/follow.h"
#include "decode/walk/callers.h"

/* Enough to make the calls rare, and few enough to stay in the cache. */
#define LONG_QUEUE 128

/* Events in traced kernel code are placed at whichever stretch the hot loop next hands back. */
static bool takes_plain_calls(const struct ranges *ranges)
{
	const struct visits *visits = ranges->threads->visits;

	return ranges->wants_only_sums && !ranges->tally.dates_frames &&
	       !(visits->input->recording->traces_kernel && visits->log.threads.count);
}

struct error *ranges_init(struct ranges *ranges, struct threads *threads)
{
	const struct task_context *context = threads->context;
	struct flow *flow = threads->visits->input->flow;

	ranges->threads = threads;
	ranges->wants_only_sums =
		!(context->wants & (WANT_FRAMES | WANT_RANGES)) && !frames_select(context);
	ranges->tally.dates_frames = context->wants & WANT_POSITIONS;
	ranges->maker = (struct excerpt_maker){ &ranges->blocks, context->sideband };
	ranges->grafter =
		(struct grafter){ &ranges->blocks, .known_calls = ranges->tally.known_calls };
	TRY(block_table_init(&ranges->blocks, flow_blocks(flow)));
	ranges->takes_plain_calls = takes_plain_calls(ranges);
	if (ranges->takes_plain_calls)
		flow_set_digester(flow, excerpt_digester(&ranges->maker));
	return NULL;
}

void ranges_free(struct ranges *ranges)
{
	if (ranges->takes_plain_calls)
		flow_stop(ranges->threads->visits->input->flow);
	stretches_free(&ranges->stretches);
	array_free(&ranges->grafter.nodes);
	block_table_free(&ranges->blocks);
}

static void go_up_to(struct ranges *ranges, const struct excerpt *excerpt)
{
	ranges->excerpt = excerpt;
	ranges->batch.end =
		ranges->batch.first + (excerpt ? excerpt->first : ranges->stretches.count);
}

struct error *ranges_start(struct ranges *ranges, struct task *task, const struct item *item)
{
	ranges->task = task;
	ranges->item = item;
	ranges->tally.time_before = task->time;
	ranges->tally.instructions_before = task->instructions;
	TRY(stretches_find(&ranges->stretches, item, &ranges->blocks,
			   &task->context->store.functions));
	batch_begin(&ranges->batch, item, task->context->sideband, ranges->stretches.items,
		    ranges->stretches.count);
	go_up_to(ranges, item->selected ? first_excerpt(item) : NULL);
	return NULL;
}

/* Brings the task's clocks up to what is done of the batch. */
static void keep_time(struct ranges *ranges)
{
	ranges->task->instructions = ranges->tally.instructions_before + ranges->batch.done;
	if (ranges->item->time != UNKNOWN_TIME)
		ranges->task->time = ranges->item->time + ranges->batch.time_done;
}

static void spend(struct ranges *ranges, uint64_t instructions, uint64_t time_done)
{
	struct node *node =
		&ranges->task->context->store.tree.nodes.items[stack_node(&ranges->task->stack)];

	if (task_is_selected(ranges->task)) {
		node->instructions += instructions;
		node->time += time_done - ranges->batch.time_done;
		ranges->task->sums.instructions += instructions;
		ranges->task->sums.time += time_done - ranges->batch.time_done;
	}
	ranges->batch.done += instructions;
	ranges->batch.time_done = time_done;
}

static struct error *leave_by(struct ranges *ranges, uint32_t exit)
{
	const struct range range = { .exit = exit };
	enum leaving taken = ranges->blocks.learnt[range_block(range)].taken;

	return follow_leave(&ranges->task->stack, &ranges->blocks.blocks[range_block(range)],
			    range_taken(range) ? taken : LEAVING_ONWARD);
}

static struct error *queue_ranges(struct ranges *ranges, const struct stretch *stretch)
{
	const struct batch *batch = &ranges->batch;
	const size_t start = stretches_range(&ranges->stretches, stretch - batch->first);
	struct item part = *ranges->item;

	part.ranges.items += start;
	part.ranges.count = stretches_range(&ranges->stretches, stretch + 1 - batch->first) - start;
	part.ranges.insns = stretch_instructions(stretch);
	part.time = ranges->task->time;
	if (part.time != UNKNOWN_TIME && stretch + 1 < batch->end)
		part.end_time = ranges->item->time +
				batch_time_at(batch, batch->done + stretch_instructions(stretch));
	return task_queue_item(ranges->task, WALK_RANGES, &part);
}

/* Whether arriving at `spot` is a call, or a jump from another function. */
static bool enters_function(const struct stack *stack, const struct spot *spot)
{
	if (stack->leaving == LEAVING_CALL)
		return true;
	return (stack->leaving == LEAVING_JUMP || stack->leaving == LEAVING_INDIRECT_JUMP ||
		stack->leaving == LEAVING_ONWARD) &&
	       !stack_function(stack)->outer && stack_function(stack)->role != ROLE_SWAPS_STACK &&
	       array_last(&stack->frames)->area != function_area(spot->function);
}

static struct error *take_stretch(struct ranges *ranges)
{
	struct batch *batch = &ranges->batch;
	const struct stretch *stretch = batch->next++;
	const uint32_t block = stretch_block(stretch);
	const struct learnt_block *learnt = &ranges->blocks.learnt[block];
	const struct stack *stack = &ranges->task->stack;

	keep_time(ranges);
	if (stretch > batch->first)
		TRY(leave_by(ranges, stretch->before));
	for (uint32_t i = 0; i < learnt->part_count; i++) {
		const struct block_part part = block_part(&ranges->blocks, block, i);
		uint32_t instructions =
			learnt->part_count == 1 ? stretch_instructions(stretch) : part.instructions;
		bool enters = stretch > batch->first && learnt->is_plain_entry &&
			      enters_function(stack, &part.spot);

		TRY(threads_arrive(ranges->threads, ranges->task, &part.spot));
		/* The hot loop may enter the function in the same way next time. */
		if (enters)
			know_call(ranges->tally.known_calls, &ranges->blocks,
				  array_last(&stack->frames)[-1].node, block, stack_node(stack));
		if (i == 0 && ranges->task->context->wants & WANT_RANGES)
			TRY(queue_ranges(ranges, stretch));
		spend(ranges, instructions, batch_time_at(batch, batch->done + instructions));
		keep_time(ranges);
	}
	return NULL;
}

static struct error *end_ranges(struct ranges *ranges)
{
	const struct item *item = ranges->item;

	spend(ranges, 0, MAX(ranges->batch.duration, ranges->batch.time_done));
	keep_time(ranges);
	if (item->end_time != UNKNOWN_TIME)
		ranges->task->time = item->end_time;
	ranges->item = NULL;
	ranges->task->last_range = item->ranges.stretches
					   ? item->ranges.last
					   : item->ranges.items[item->ranges.count - 1];
	return leave_by(ranges, ranges->task->last_range.exit);
}

/* Whether nothing came between the thread's last batch and this, as when CPUs alternate. */
static bool carries_on(const struct task *task)
{
	return task->stack.leaving != LEAVING_UNSEEN && !stack_is_interrupted(&task->stack) &&
	       !task->stack.skipped && !callers_are_found(task) &&
	       task->events.next == task->events.end;
}

/* Counts stretches for as long as they are plain, and clear of the tree's limits. */
static struct error *count_plainly(struct ranges *ranges, struct stack *stack)
{
	struct call_tree *tree = &stack->store->tree;
	struct tally *tally = &ranges->tally;

	for (uint32_t callee;;) {
		tally->nodes = tree->nodes.items;
		count_plain_stretches(&ranges->batch, tally, &ranges->blocks);
		const struct frame *caller =
			plain_caller(&ranges->batch, tally, &ranges->blocks, stack->frames.items);

		if (!caller || !ranges->takes_plain_calls ||
		    caller - stack->frames.items >= MAX_TREE_DEPTH ||
		    tree->nodes.count >= MAX_TREE_NODES)
			return NULL;
		TRY(find_callee(stack->store, tally->known_calls, &ranges->blocks, caller->node,
				stretch_block(ranges->batch.next), &callee));
	}
}

static struct error *spend_plainly(struct ranges *ranges)
{
	struct batch *batch = &ranges->batch;
	struct tally *tally = &ranges->tally;
	struct task *task = ranges->task;
	struct stack *stack = &task->stack;
	uint64_t done = batch->done, time_done = batch->time_done;

	tally->top = array_last(&stack->frames);
	tally->last = stack->frames.items + MIN(stack->frames.capacity, MAX_FRAMES) - 1;
	TRY(count_plainly(ranges, stack));
	stack->frames.count = tally->top - stack->frames.items + 1;
	task->sums.instructions += batch->done - done;
	task->sums.time += batch->time_done - time_done;
	if (tally->dates_frames) {
		task->shown = stack->frames.count;
		task->counts.calls += tally->calls;
		tally->calls = 0;
	}
	return NULL;
}

/* Grafts the next excerpt, or else leaves its stretches to be taken as any others. */
static struct error *take_excerpt(struct ranges *ranges)
{
	const struct excerpt *excerpt = ranges->excerpt;
	struct batch *batch = &ranges->batch;
	struct task *task = ranges->task;

	go_up_to(ranges, next_excerpt(excerpt));
	if (!excerpt_fits(excerpt, &task->stack))
		return NULL;
	TRY(excerpt_graft(excerpt, &ranges->grafter, &task->stack));
	task->sums.instructions += excerpt->done - batch->done;
	task->sums.time += excerpt->time_done - batch->time_done;
	batch->done = excerpt->done;
	batch->time_done = excerpt->time_done;
	batch->next = batch->first + excerpt->end;
	return NULL;
}

static struct error *carry_on(struct ranges *ranges)
{
	struct batch *batch = &ranges->batch;
	const struct exit_entry *exits = ranges->blocks.exits;
	const uint32_t before = ranges->task->last_range.exit;

	if (exits[before].key == exits[batch->first->first].plain_key) {
		const uint32_t instructions = stretch_instructions(batch->next++);

		spend(ranges, instructions, batch_time_at(batch, instructions));
	} else if (before != batch->first->before) {
		return NULL;
	}
	return spend_plainly(ranges);
}

/* The thread's next batch may follow out of turn, unless a runtime lets threads share stacks. */
static struct error *run_on(struct ranges *ranges)
{
	const struct feed *input = ranges->threads->visits->input;
	const bool may = ranges->takes_plain_calls && ranges->item->selected && !input->stage &&
			 !ranges->task->context->store.runtime_states.count;

	TRY(end_ranges(ranges));
	const struct item *next = may ? flow_run_on(input->flow) : NULL;

	return next ? ranges_start(ranges, ranges->task, next) : NULL;
}

struct error *ranges_continue(struct ranges *ranges)
{
	struct batch *batch = &ranges->batch;
	bool only_sums = ranges->wants_only_sums && ranges->item->selected;

	if (only_sums && batch->next == batch->first && carries_on(ranges->task))
		TRY(carry_on(ranges));
	while (batch->next < batch->end) {
		if (ranges->task->context->queue.count >= LONG_QUEUE)
			return NULL;
		TRY(take_stretch(ranges));
		/* Callers that wait to be added need to see each return. */
		if (only_sums && !callers_are_found(ranges->task))
			TRY(spend_plainly(ranges));
	}
	return ranges->excerpt ? take_excerpt(ranges) : run_on(ranges);
}
