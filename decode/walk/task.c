/* Queues events, and shows or hides frames as the stack and the selection change. */
#include "decode/walk/task.h"

#include "decode/stack/idioms.h"

struct error *task_queue(struct task *task, enum walk_event_kind kind, struct walk_event **queued)
{
	struct task_context *context = task->context;

	TRY(spill_reserve_one(sideband_spill(context->sideband), &context->queue));
	struct walk_event *event = *queued = &context->queue.items[context->queue.count++];

	event->kind = kind;
	event->thread = task->thread;
	event->source = task->source;
	event->cpu = task->cpu;
	event->syscall = task->visit.kind == VISIT_SYSCALL && !task->visit.ran_traced_code
				 ? task->visit.syscall
				 : UNKNOWN_SYSCALL;
	event->time = task->time;
	event->instructions = task->instructions;
	event->stack = stack_node(&task->stack);
	event->depth = stack_top(&task->stack);
	return NULL;
}

struct error *task_queue_item(struct task *task, enum walk_event_kind kind, const struct item *item)
{
	unsigned wants = task->context->wants;
	bool selected = item->selected && task_is_on(task);

	if (!(wants & (kind == WALK_RANGES ? WANT_RANGES : WANT_ITEMS)) ||
	    !(selected || wants & WANT_UNSELECTED))
		return NULL;
	struct walk_event *event;

	TRY(task_queue(task, kind, &event));
	event->item = *item;
	event->item.selected = selected;
	return NULL;
}

static struct error *queue_frame(struct task *task, enum walk_event_kind kind, size_t index,
				 enum passage passage, struct walk_event **queued)
{
	const struct stack *stack = &task->stack;

	TRY(task_queue(task, kind, queued));
	struct walk_event *event = *queued;

	event->stack = stack->frames.items[index].node;
	event->depth = index;
	event->frame.function = frame_function(stack, index);
	event->frame.passage = passage;
	event->frame.duration = UNKNOWN_TIME;
	event->frame.instructions = 0;
	event->frame.address = UNKNOWN_ADDRESS;
	event->frame.return_place = stack->frames.items[index].return_place;
	return NULL;
}

static struct error *show_next(struct task *task, enum passage passage)
{
	struct frame *frame = &task->stack.frames.items[task->shown];
	struct walk_event *event;

	frame->time = task->time;
	frame->instructions = task->instructions;
	return queue_frame(task, WALK_ENTER, task->shown++, passage, &event);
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

static struct error *hide_last(struct task *task, enum passage passage)
{
	const struct frame *frame = &task->stack.frames.items[--task->shown];
	struct walk_event *event;

	TRY(queue_frame(task, WALK_EXIT, task->shown, passage, &event));
	if (frame->time != UNKNOWN_TIME && task->time != UNKNOWN_TIME)
		event->frame.duration =
			unpaused(task->context->sideband, task->thread, frame->time, task->time);
	event->frame.instructions = task->instructions - frame->instructions;
	if (passage == PASSAGE_UNSEEN)
		event->frame.address = address_in(&task->stack, task->shown);
	return NULL;
}

static bool shows_frames(const struct task *task)
{
	return task->context->wants & (WANT_FRAMES | WANT_POSITIONS);
}

struct error *task_show_again(struct task *task, size_t count)
{
	struct walk_event *event;

	while (shows_frames(task) && task->shown < count)
		TRY(queue_frame(task, WALK_ENTER, task->shown++, PASSAGE_UNSEEN, &event));
	return NULL;
}

/* Leaves the frames below `count` shown. */
static struct error *show_up_to(struct task *task, size_t count)
{
	if (!shows_frames(task))
		return NULL;
	while (task->shown > count)
		TRY(hide_last(task, PASSAGE_UNSEEN));
	while (task->shown < count)
		TRY(show_next(task, PASSAGE_UNSEEN));
	return NULL;
}

static void recount_selecting_frames(struct task *task)
{
	task->selecting_frames = 0;
	for (size_t i = OUTERMOST_FRAME;
	     task->context->selection.by_stack && i < task->stack.frames.count; i++)
		task->selecting_frames +=
			selection_holds(&task->context->selection, frame_function(&task->stack, i));
	task->has_moved = false;
}

struct error *task_show_frames(struct task *task)
{
	if (unlikely(task->has_moved))
		recount_selecting_frames(task);
	return show_up_to(task,
			  task_is_selected(task) ? task->stack.frames.count : OUTERMOST_FRAME);
}

static void end_call(struct task *task, size_t frame, bool is_cut)
{
	struct selected_call *call = &task->context->call;

	if (call->task != task || frame > call->frame)
		return;
	call->task = NULL;
	call->is_over = true;
	call->is_cut |= is_cut;
	call->end_time = task->time;
}

static void begin_call(struct task *task, const struct function *function)
{
	struct selected_call *call = &task->context->call;

	if (call->id.function && !call->task && !call->is_over &&
	    task->thread->index == call->id.thread && task->instructions == call->id.position &&
	    function->kind != FUNCTION_INLINED &&
	    function_is_named(function, call->id.function, strlen(call->id.function))) {
		call->task = task;
		call->frame = stack_top(&task->stack);
	}
}

static void pass_bounds(struct task *task, const struct function *function, enum edge edge,
			enum passage passage)
{
	if (selection_holds(&task->context->selection, function))
		task->selecting_frames += edge == EDGE_START ? 1 : -(task->selecting_frames > 0);
	if (edge == EDGE_START && passage != PASSAGE_UNSEEN)
		begin_call(task, function);
	else if (edge == EDGE_END && passage != PASSAGE_JUMP)
		end_call(task, stack_top(&task->stack), false);
	if (passage != PASSAGE_UNSEEN)
		task->is_started = selection_at_function(&task->context->selection,
							 task->is_started, function, edge);
}

static struct task *task_of(struct stack *stack)
{
	return (struct task *)((char *)stack - offsetof(struct task, stack));
}

static struct error *pushed(struct stack *stack, enum passage passage)
{
	struct task *task = task_of(stack);
	struct node *node = &task->context->store.tree.nodes.items[stack_node(stack)];

	if (frames_select(task->context))
		pass_bounds(task, node->function, EDGE_START, passage);
	if (!task_is_selected(task))
		return show_up_to(task, OUTERMOST_FRAME);
	node->calls += passage != PASSAGE_UNSEEN && node->function->kind != FUNCTION_UNKNOWN;
	task->counts.calls += passage != PASSAGE_UNSEEN && node->function->kind <= FUNCTION_UNNAMED;
	if (!shows_frames(task))
		return NULL;
	TRY(show_up_to(task, stack_top(stack)));
	return show_next(task, passage);
}

static struct error *popping(struct stack *stack, enum passage passage)
{
	struct task *task = task_of(stack);

	if (task->shown == stack->frames.count)
		TRY(hide_last(task, passage));
	if (!frames_select(task->context))
		return NULL;
	pass_bounds(task, stack_function(stack), EDGE_END, passage);
	return task_is_selected(task) ? NULL : show_up_to(task, OUTERMOST_FRAME);
}

static struct error *moving(struct stack *stack, size_t first)
{
	struct task *task = task_of(stack);

	task->has_moved = true;
	end_call(task, first, true);
	return show_up_to(task, MIN(first, task->shown));
}

const struct stack_observer task_observer = { pushed, popping, moving };
