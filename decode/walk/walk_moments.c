/* Queues moments, and keeps entries and exits in balance as the selection changes. */
#include "decode/stack/idioms.h"
#include "decode/walk/walk_state.h"

struct walk_event *queue_moment(struct walk *walk, enum walk_event_kind kind)
{
	const struct runner *runner = walk->runner;

	if (!array_reserve(&walk->queue, walk->queue.count + 1))
		return NULL;
	struct walk_event *moment = &walk->queue.items[walk->queue.count++];

	moment->kind = kind;
	moment->thread = runner->thread;
	moment->source = runner->source;
	moment->cpu = runner->cpu;
	moment->syscall = runner->visit.kind == VISIT_SYSCALL && !runner->visit.ran_traced_code
				  ? runner->visit.syscall
				  : UNKNOWN_SYSCALL;
	moment->time = runner->time;
	moment->instructions = runner->instructions;
	moment->stack = stack_node(&runner->stack);
	moment->depth = stack_top(&runner->stack);
	return moment;
}

struct error *queue_item(struct walk *walk, enum walk_event_kind kind, const struct item *item)
{
	unsigned wants = walk->options.wants;
	bool selected = item->selected && runner_is_on(walk->runner);

	if (!(wants & (kind == WALK_RANGES ? WANT_RANGES : WANT_ITEMS)) ||
	    !(selected || wants & WANT_UNSELECTED))
		return NULL;
	struct walk_event *moment = queue_moment(walk, kind);

	TRY_ALLOC(moment);
	moment->item = *item;
	moment->item.selected = selected;
	return NULL;
}

static struct walk_event *queue_frame(struct walk *walk, enum walk_event_kind kind, size_t index,
				      enum passage passage)
{
	const struct stack *stack = &walk->runner->stack;
	struct walk_event *moment = queue_moment(walk, kind);

	if (moment) {
		moment->stack = stack->frames.items[index].node;
		moment->depth = index;
		moment->frame.function = frame_function(stack, index);
		moment->frame.passage = passage;
		moment->frame.duration = UNKNOWN_TIME;
		moment->frame.instructions = 0;
		moment->frame.address = UNKNOWN_ADDRESS;
	}
	return moment;
}

static struct error *show_next(struct walk *walk, enum passage passage)
{
	struct runner *runner = walk->runner;
	struct frame *frame = &runner->stack.frames.items[runner->shown];

	frame->time = runner->time;
	frame->instructions = runner->instructions;
	TRY_ALLOC(queue_frame(walk, WALK_ENTER, runner->shown++, passage));
	return NULL;
}

/* The instruction that a frame is at: the call or the exception that it waits in, or its last. */
static uint64_t address_in(const struct stack *stack, size_t frame)
{
	const struct functions *functions = &stack->store->functions;
	const struct image *image = frame_function(stack, frame)->image;
	uint64_t place = stack->next_place;
	bool is_after = !stack->is_at_place;

	while (++frame < stack->frames.count && frame_function(stack, frame)->outer)
		;
	if (frame < stack->frames.count) {
		place = stack->frames.items[frame].return_place & ~INTERRUPTED;
		is_after = !(stack->frames.items[frame].return_place & INTERRUPTED);
	}
	if (place == NOWHERE || place_region(functions, place)->image != image)
		return UNKNOWN_ADDRESS;
	return place_address(functions, place) - (is_after ? stack->is_a64 ? 4 : 2 : 0);
}

static struct error *hide_last(struct walk *walk, enum passage passage)
{
	struct runner *runner = walk->runner;
	const struct frame *frame = &runner->stack.frames.items[--runner->shown];
	struct walk_event *moment = queue_frame(walk, WALK_EXIT, runner->shown, passage);

	TRY_ALLOC(moment);
	if (frame->time != UNKNOWN_TIME && runner->time != UNKNOWN_TIME)
		moment->frame.duration = unpaused(walk->input.recording->sideband, runner->thread,
						  frame->time, runner->time);
	moment->frame.instructions = runner->instructions - frame->instructions;
	if (passage == PASSAGE_UNSEEN)
		moment->frame.address = address_in(&runner->stack, runner->shown);
	return NULL;
}

/* Leaves the frames below `count` shown. */
static struct error *show_up_to(struct walk *walk, size_t count)
{
	if (!(walk->options.wants & WANT_CALLS))
		return NULL;
	while (walk->runner->shown > count)
		TRY(hide_last(walk, PASSAGE_UNSEEN));
	while (walk->runner->shown < count)
		TRY(show_next(walk, PASSAGE_UNSEEN));
	return NULL;
}

static void recount_switch_frames(struct walk *walk)
{
	struct runner *runner = walk->runner;

	runner->switch_frames = 0;
	for (size_t i = OUTERMOST_FRAME; walk->switches.by_stack && i < runner->stack.frames.count;
	     i++)
		runner->switch_frames +=
			switches_hold(&walk->switches, frame_function(&runner->stack, i));
	runner->has_moved = false;
}

struct error *show_frames(struct walk *walk)
{
	struct runner *runner = walk->runner;

	if (unlikely(runner->has_moved))
		recount_switch_frames(walk);
	return show_up_to(walk, runner_is_selected(runner) ? runner->stack.frames.count
							   : OUTERMOST_FRAME);
}

static void pass_switches(struct walk *walk, const struct function *function, enum edge edge,
			  enum passage passage)
{
	struct runner *runner = walk->runner;

	if (switches_hold(&walk->switches, function))
		runner->switch_frames += edge == EDGE_START ? 1 : -(runner->switch_frames > 0);
	if (passage != PASSAGE_UNSEEN)
		runner->is_switched_on =
			switch_at_function(&walk->switches, runner->is_switched_on, function, edge);
}

static struct error *pushed(void *context, struct stack *stack, enum passage passage)
{
	struct walk *walk = context;
	struct node *node = &walk->store.tree.nodes.items[stack_node(stack)];

	if (switches_are_given(&walk->switches))
		pass_switches(walk, node->function, EDGE_START, passage);
	if (!runner_is_selected(walk->runner))
		return show_up_to(walk, OUTERMOST_FRAME);
	node->calls += passage != PASSAGE_UNSEEN && node->function->kind != FUNCTION_UNKNOWN;
	if (!(walk->options.wants & WANT_CALLS))
		return NULL;
	TRY(show_up_to(walk, stack_top(stack)));
	return show_next(walk, passage);
}

static struct error *popping(void *context, struct stack *stack, enum passage passage)
{
	struct walk *walk = context;

	if (walk->runner->shown == stack->frames.count)
		TRY(hide_last(walk, passage));
	if (!switches_are_given(&walk->switches))
		return NULL;
	pass_switches(walk, frame_function(stack, stack_top(stack)), EDGE_END, passage);
	return runner_is_selected(walk->runner) ? NULL : show_up_to(walk, OUTERMOST_FRAME);
}

static struct error *moving(void *context, size_t first)
{
	struct walk *walk = context;

	walk->runner->has_moved = true;
	return show_up_to(walk, MIN(first, walk->runner->shown));
}

struct stack_observer walk_observer(struct walk *walk)
{
	return (struct stack_observer){ pushed, popping, moving, walk };
}
