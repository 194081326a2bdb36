/* A stack begins in one of four ways: found running, as a new thread, by fork, or by exec. */
#include "decode/walk/threads.h"

#include "decode/kernel/syscalls.h"
#include "decode/stack/follow.h"
#include "decode/stack/idioms.h"
#include "decode/stack/runtimes.h"
#include "decode/walk/callers.h"

/* How many instructions before the C library's clone call its number is set. */
#define CLONE_REACH 16

/* A parent seldom forks from more places than this before its children have started. */
#define MAX_FORK_POINTS 16

/* A thread often names itself after it starts, so a program goes by the last name that it had. */
static const char *program_name(const struct thread *thread, size_t execs_done)
{
	const char *name = thread->name;

	if (execs_done < thread_execs_by(thread, UNKNOWN_TIME) &&
	    thread_exec_time(thread, execs_done))
		name = thread_name_at(thread, thread_exec_time(thread, execs_done) - 1);
	return name ? name : thread->name ? thread->name : "[no name]";
}

static struct error *start_program(struct task *task, size_t execs_done, enum passage passage)
{
	life_of(task)->program = execs_done;
	return stack_restart(&task->stack, program_name(task->thread, execs_done), passage);
}

struct task *threads_find(const struct threads *threads, size_t index)
{
	return index < threads->lives.count ? (struct task *)threads->lives.items[index] : NULL;
}

struct error *threads_task(struct threads *threads, const struct thread *thread, uint64_t time,
			   struct task **found)
{
	if (likely(*found = threads_find(threads, thread->index)))
		return NULL;
	TRY_ALLOC(array_extend(&threads->lives, thread->index + 1));
	TRY_ALLOC(threads->lives.items[thread->index] = calloc(1, sizeof(struct life)));
	struct task *task = *found = threads_find(threads, thread->index);

	/* NOLINTNEXTLINE(*.NullDereference): it has just been added. */
	*task = (struct task){
		.stack = { .store = &threads->context->store,
			   .thread = thread,
			   .next_place = NOWHERE,
			   .is_a64 = true },
		.context = threads->context,
		.thread = thread,
		.sums.thread = thread,
		.counts.changes = 1,
		.reach = NO_SPAN,
		.source = UNKNOWN_ID,
		.cpu = UNKNOWN_ID,
		.time = UNKNOWN_TIME,
		.is_started = !threads->context->selection.start.text,
		.shown = OUTERMOST_FRAME,
		/* Without times, all there is to go by is that both began together. */
		.events.in_step = !threads->visits->rules.timed,
	};
	const struct thread_log *own = event_log_of(&threads->visits->log, thread);

	if (own && own->events.count) {
		task->events.next = own->events.items;
		task->events.end = own->events.items + own->events.count;
	}
	return start_program(task, thread_execs_by(thread, time), PASSAGE_UNSEEN);
}

void life_forget_fork_points(struct life *life)
{
	array_for_each (point, &life->fork_points)
		array_free(&point->frames);
	array_free(&life->fork_points);
}

static struct error *note_fork_point(struct task *task)
{
	struct life *life = life_of(task);
	const struct stack *stack = &task->stack;
	const struct fork_point fresh = { task->time, .place = stack->next_place };

	if (life->fork_points.count) {
		const struct fork_point *last = array_last(&life->fork_points);
		bool same = last->frames.count == stack_top(stack);

		for (size_t i = 0; same && i < last->frames.count; i++)
			same = last->frames.items[i].node == stack->frames.items[i + 1].node &&
			       last->frames.items[i].return_place ==
				       stack->frames.items[i + 1].return_place;
		if (same && last->place == fresh.place)
			return NULL;
	}
	if (life->fork_points.count == MAX_FORK_POINTS) {
		struct fork_point *points = life->fork_points.items;

		array_free(&points->frames);
		memmove(points, points + 1, --life->fork_points.count * sizeof *points);
	}
	TRY_ALLOC(array_push(&life->fork_points, fresh));
	struct fork_point *point = array_last(&life->fork_points);

	for (size_t i = OUTERMOST_FRAME; i < stack->frames.count; i++)
		TRY_ALLOC(array_push(&point->frames, stack->frames.items[i]));
	return NULL;
}

/* The last fork at `place` that the parent began before the child was made. */
static const struct fork_point *fork_point_of(const struct threads *threads,
					      const struct thread *child, uint64_t place)
{
	struct task *parent = child->parent ? threads_find(threads, child->parent->index) : NULL;
	const struct fork_point *found = NULL;

	if (parent)
		array_for_each (point, &life_of(parent)->fork_points)
			if (point->place == place &&
			    (!threads->visits->rules.timed || point->time <= child->start ||
			     (!found &&
			      point->time - child->start <= threads->visits->rules.error)))
				found = point;
	return found;
}

/* The first user code of a thread that was made during the recording. */
static struct error *follow_birth(struct threads *threads, struct task *task,
				  const struct spot *spot)
{
	struct stack *stack = &task->stack;
	const struct thread *thread = task->thread;
	const struct fork_point *point = fork_point_of(threads, thread, spot->place);
	int syscall = syscall_before(&task->context->store.functions, spot->place, CLONE_REACH);

	if (thread->pid == thread->tid ? !point
				       : syscall != SYSCALL_CLONE && syscall != SYSCALL_CLONE3)
		return NULL;
	TRY(start_program(task, 0, PASSAGE_UNSEEN));
	if (thread->pid == thread->tid)
		TRY(stack_adopt(stack, point->frames.items, point->frames.count));
	stack->leaving = LEAVING_ONWARD;
	task->events.in_step = true;
	return NULL;
}

/* The exec that is nearest in time, as a fitted clock may be a little early. */
static size_t execs_at_start(const struct match_rules *rules, const struct life *life)
{
	const struct thread *thread = life->task.thread;
	uint64_t time = life->task.time;
	size_t all = thread_execs_by(thread, UNKNOWN_TIME), done = thread_execs_by(thread, time);

	if (!rules->timed || time == UNKNOWN_TIME)
		return MIN(all, life->has_run_user_code ? life->execs + 1 : MAX(life->execs, 1));
	return done + (rules->error && done < all &&
		       (!done || thread_exec_time(thread, done) - time <
					 time - thread_exec_time(thread, done - 1)));
}

static struct error *follow_exec(struct threads *threads, struct task *task)
{
	struct life *life = life_of(task);
	const struct thread *thread = task->thread;

	life->execs = execs_at_start(&threads->visits->rules, life);
	if (life->execs) {
		TRY(visits_deliver_before(threads->visits, task,
					  thread_exec_time(thread, life->execs - 1)));
		task->events.in_step = true;
	}
	TRY(start_program(task, life->execs, PASSAGE_UNWIND));
	task->stack.leaving = LEAVING_UNSEEN;
	return NULL;
}

/* An exec that the trace does not show, as it fell in a gap or a filter left it out. */
static struct error *catch_up_with_execs(const struct threads *threads, struct task *task)
{
	const struct match_rules *rules = &threads->visits->rules;

	if (!rules->timed || task->time == UNKNOWN_TIME)
		return NULL;
	size_t done = thread_execs_by(task->thread, task->time - MIN(task->time, rules->error));

	if (done <= life_of(task)->program)
		return NULL;
	TRY(start_program(task, done, PASSAGE_UNSEEN));
	task->stack.leaving = LEAVING_UNSEEN;
	return NULL;
}

static struct error *go_on_in_user_code(struct threads *threads, struct task *task,
					const struct spot *spot)
{
	struct life *life = life_of(task);
	const struct visit *visit = &task->visit;
	bool did_exec = visit->kind == VISIT_SYSCALL && spot->place != task->stack.next_place &&
			(visit->syscall == SYSCALL_EXECVE || visit->syscall == SYSCALL_EXECVEAT);

	task->stack.doubtful = life->gaps_before != threads->gaps;
	TRY(callers_look_for(threads->visits, task, task->time, !task->stack.doubtful));
	TRY(visits_catch_up(threads->visits, task, false));
	if (did_exec || follow_starts_program(&task->stack, spot))
		TRY(follow_exec(threads, task));
	else if (!life->has_run_user_code && !life->has_lost_trace && task->thread->start)
		TRY(follow_birth(threads, task, spot));
	life->has_run_user_code = true;
	return catch_up_with_execs(threads, task);
}

struct error *threads_arrive(struct threads *threads, struct task *task, const struct spot *spot)
{
	if (function_is_kernel(spot->function)) {
		TRY(visits_catch_up(threads->visits, task, true));
		if (task->stack.leaving == LEAVING_UNSEEN)
			TRY(catch_up_with_execs(threads, task));
	} else if (unlikely(task->visit.kind != VISIT_NONE ||
			    task->stack.leaving == LEAVING_UNSEEN ||
			    stack_is_interrupted(&task->stack) ||
			    !life_of(task)->has_run_user_code)) {
		TRY(go_on_in_user_code(threads, task, spot));
	}
	TRY(follow_arrive(&task->stack, spot));
	TRY(callers_add_if_harmless(task));
	return task_show_frames(task);
}

static struct error *find_place(const struct task *task, const struct item *item, uint64_t *place)
{
	struct functions *functions = &task->context->store.functions;
	uint64_t address = item->exception.address;

	/* Near an exec, the mapping that the thread just ran in is surer than its space by time. */
	if (task->instructions && task->stack.leaving != LEAVING_UNSEEN &&
	    !stack_is_interrupted(&task->stack)) {
		const struct mapping *mapping =
			code_tables(functions->code).mappings[task->last_range.mapping];

		if (address - mapping->start < mapping->region->size) {
			*place = place_in(mapping->region->index, address - mapping->start);
			return NULL;
		}
	}
	return functions_place_of(functions, MAX(item->source, 0), item->thread, item->time,
				  address, place);
}

static struct error *enter_kernel(struct threads *threads, struct task *task,
				  const struct exception *exception, bool ends_block)
{
	const struct functions *functions = &task->context->store.functions;
	const struct block *blocks = flow_blocks(threads->visits->input->flow);
	uint64_t place = task->stack.next_place;
	int syscall = UNKNOWN_SYSCALL;

	if (ends_block && task->stack.is_a64)
		syscall = syscall_before(functions, place,
					 blocks[range_block(task->last_range)].insns);
	visits_enter(task, exception, syscall);
	if (exception->type == EXCEPTION_CALL && syscall == UNKNOWN_SYSCALL)
		syscall = syscall_before(functions, place, CLONE_REACH);
	return syscall == SYSCALL_CLONE || syscall == SYSCALL_CLONE3 ? note_fork_point(task) : NULL;
}

struct error *threads_take_exception(struct threads *threads, struct task *task,
				     const struct item *item)
{
	struct stack *stack = &task->stack;
	/* A system call returns to the next instruction, which may be another function's. */
	bool ends_block = item->exception.type == EXCEPTION_CALL &&
			  stack->leaving == LEAVING_ONWARD && !stack->skipped;
	/* A tail-chained handler returns to where the one before it would have. */
	bool is_chained = item->exception.address == UNKNOWN_ADDRESS && stack_is_interrupted(stack);

	if (!ends_block && !is_chained) {
		struct spot spot;
		uint64_t place;

		TRY(find_place(task, item, &place));
		TRY(functions_spot(&task->context->store.functions, place, &spot, NULL));
		TRY(threads_arrive(threads, task, &spot));
	}
	if (task->visit.kind == VISIT_NONE && !function_is_kernel(stack_function(stack)))
		TRY(enter_kernel(threads, task, &item->exception, ends_block));
	stack->leaving = LEAVING_EXCEPTION;
	life_of(task)->gaps_before = threads->gaps;
	return task_queue_item(task, WALK_ITEM, item);
}

struct error *threads_take_gap(struct threads *threads, struct task *task, const struct item *item)
{
	/* The trace goes on through code that is missing, and shows where it comes back. */
	if (item->gap.reason == GAP_NO_IMAGE) {
		TRY(follow_skip(&task->stack));
		return task_queue_item(task, WALK_ITEM, item);
	}
	TRY(callers_look_for(threads->visits, task, item->time, false));
	TRY(callers_add(task));
	TRY(visits_cut(threads->visits, task, item->time));
	threads->gaps++;
	runtimes_lose_track(task->stack.store, item->gap.reason == GAP_UNTRACEABLE_CPU
						       ? thread_process(task->thread)
						       : NULL);
	life_of(task)->has_lost_trace = true;
	life_forget_fork_points(life_of(task));
	TRY(stack_pop_to(&task->stack, OUTERMOST_FRAME, PASSAGE_UNSEEN));
	task->stack.leaving = LEAVING_UNSEEN;
	TRY(task_queue_item(task, WALK_ITEM, item));
	/* Such a gap comes from switch records, so it is on the events' own clock. */
	if (item->gap.reason != GAP_UNTRACEABLE_CPU || item->gap.duration == UNKNOWN_TIME)
		return NULL;
	return visits_deliver_before(threads->visits, task, item->time + item->gap.duration + 1);
}

struct error *threads_finish(struct threads *threads, struct task *task)
{
	TRY(callers_look_for_last(threads->visits, task,
				  life_of(task)->gaps_before == threads->gaps));
	TRY(callers_add(task));
	return visits_finish(threads->visits, task);
}

struct error *threads_replant(struct threads *threads, const struct call_tree *old)
{
	for (size_t i = 0; i < threads->lives.count; i++) {
		struct task *task = threads_find(threads, i);

		if (!task)
			continue;
		TRY(stack_replant(&task->stack, old));
		task->visit.stack = task->events.previous.stack = stack_node(&task->stack);
		array_for_each (point, &life_of(task)->fork_points)
			array_for_each (frame, &point->frames)
				TRY(call_tree_private_child(&threads->context->store.tree, NO_STACK,
							    old->nodes.items[frame->node].function,
							    &frame->node));
	}
	return NULL;
}

void threads_remove(struct threads *threads, size_t index)
{
	AUTO_FREE struct life *life = TAKE(threads->lives.items[index]);

	if (!life)
		return;
	life_forget_fork_points(life);
	array_free(&life->task.callers.places);
	stack_free(&life->task.stack);
}

void threads_free(struct threads *threads)
{
	for (size_t i = 0; i < threads->lives.count; i++)
		threads_remove(threads, i);
	array_free(&threads->lives);
}
