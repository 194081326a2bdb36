/* Saves and restores each task, and what they share. */
#include "decode/walk/position.h"

#include "decode/stack/position.h"
#include "decode/stack/runtimes.h"
#include "decode/walk/state.h"

/* No saved task has this count of changes, so one that has it is always restored. */
#define SPOILT UINT64_MAX

bool walk_can_save(const struct walk *walk)
{
	return stacks_can_save(&walk->tasks.store);
}

uint64_t walk_steps(const struct walk *walk)
{
	return walk->steps;
}

static bool filters_time(const struct walk *walk)
{
	return walk->visits.filter.start_time || walk->visits.filter.end_time;
}

struct error *walk_archive_position(struct walk *walk, struct archive archive)
{
	uint64_t events = archive_number(archive, walk->visits.events);
	uint64_t unplaced = archive_number(archive, walk->visits.unplaced_events);

	TRY_ALLOC(ARCHIVE_ARRAY(archive, &walk->trace_is_on));
	ARCHIVE(archive, walk->horizon);
	ARCHIVE(archive, walk->steps);
	ARCHIVE(archive, walk->threads.gaps);
	ARCHIVE(archive, walk->tasks.store.too_deep);
	if (archive.out)
		return NULL;
	if (walk->tasks.wants & WANT_KERNEL && !filters_time(walk)) {
		walk->visits.events = events;
		walk->visits.unplaced_events = unplaced;
	}
	runtimes_free(&walk->tasks.store);
	walk->input_ended = walk->has_ended = false;
	walk->finished_threads = 0;
	return NULL;
}

struct error *walk_archive_tables(struct walk *walk, struct archive archive)
{
	return functions_archive(&walk->tasks.store.functions, archive);
}

struct milestone walk_milestone(const struct walk *walk, size_t thread)
{
	const struct task *task = threads_find(&walk->threads, thread);

	if (!task)
		return (struct milestone){ 0 };
	return (struct milestone){ task->counts, task->instructions, task->time,
				   task->stack.history.bases, task->stack.history.reveals };
}

struct time_span walk_take_reach(struct walk *walk, size_t thread)
{
	struct task *task = threads_find(&walk->threads, thread);
	struct time_span reach = task ? task->reach : NO_SPAN;

	if (task)
		task->reach = NO_SPAN;
	return reach;
}

static struct error *archive_visit(struct task *task, struct archive archive, struct visit *visit)
{
	ARCHIVE(archive, *visit);
	return visit->kind == VISIT_NONE ? NULL
					 : stack_archive_node(&task->stack, archive, &visit->stack);
}

/* The walk that restores may have no events. */
static struct error *archive_events(struct walk *walk, struct task *task, struct archive archive)
{
	const struct thread_log *own = event_log_of(&walk->visits.log, task->thread);
	struct kernel_event *events = own && own->events.count ? own->events.items : NULL;
	size_t next = archive_number(archive, events ? task->events.next - events : 0);
	size_t open =
		archive_number(archive, task->open_syscall ? task->open_syscall - events + 1 : 0);

	task->events.next = events ? events + next : NULL;
	task->open_syscall = events && open ? events + open - 1 : NULL;
	ARCHIVE(archive, task->events.in_step);
	TRY(archive_visit(task, archive, &task->events.previous));
	return archive_visit(task, archive, &task->visit);
}

static struct error *archive_life(struct life *life, struct archive archive)
{
	if (archive.in)
		life_forget_fork_points(life);
	ARCHIVE(archive, life->has_run_user_code);
	ARCHIVE(archive, life->has_lost_trace);
	ARCHIVE(archive, life->execs);
	ARCHIVE(archive, life->program);
	ARCHIVE(archive, life->gaps_before);
	TRY_ALLOC(
		array_extend(&life->fork_points, archive_number(archive, life->fork_points.count)));
	array_for_each (point, &life->fork_points) {
		ARCHIVE(archive, point->time);
		ARCHIVE(archive, point->place);
		TRY_ALLOC(
			array_extend(&point->frames, archive_number(archive, point->frames.count)));
		array_for_each (frame, &point->frames)
			TRY(stack_archive_loose_frame(life->task.stack.store, archive, frame));
	}
	return NULL;
}

static struct error *archive_task(struct walk *walk, struct task *task, struct archive archive)
{
	TRY(stack_archive(&task->stack, archive));
	TRY(archive_events(walk, task, archive));
	TRY(flow_archive_range(walk->input.flow, archive, &task->last_range));
	TRY_ALLOC(ARCHIVE_ARRAY(archive, &task->callers.places));
	ARCHIVE(archive, task->callers.are_all);
	ARCHIVE(archive, task->callers_base);
	ARCHIVE(archive, task->source);
	ARCHIVE(archive, task->cpu);
	ARCHIVE(archive, task->time);
	ARCHIVE(archive, task->instructions);
	ARCHIVE(archive, task->counts);
	ARCHIVE(archive, task->passes_filters);
	return archive_life(life_of(task), archive);
}

static struct error *hide_frames(struct task *task)
{
	task->passes_filters = false;
	return task_show_frames(task);
}

struct error *walk_archive_thread(struct walk *walk, struct archive archive, size_t thread)
{
	struct task *task;

	TRY(threads_task(&walk->threads, flow_thread(walk->input.flow, thread), UNKNOWN_TIME,
			 &task));
	size_t shown = archive_number(archive, task->shown);

	if (archive.out)
		return archive_task(walk, task, archive);
	TRY(hide_frames(task));
	TRY(archive_task(walk, task, archive));
	task->passes_filters &= !filters_time(walk);
	return task->passes_filters ? task_show_again(task, shown) : NULL;
}

struct error *walk_forget_thread(struct walk *walk, size_t thread)
{
	struct task *task = threads_find(&walk->threads, thread);

	if (!task)
		return NULL;
	TRY(hide_frames(task));
	threads_remove(&walk->threads, thread);
	return NULL;
}

size_t walk_queued(const struct walk *walk)
{
	return walk->tasks.queue.count - walk->queue_next;
}

void walk_abandon_batch(struct walk *walk)
{
	if (TAKE(walk->ranges.item))
		walk->ranges.task->counts.changes = SPOILT;
	for (size_t i = 0; i < walk->finished_threads; i++)
		if (threads_find(&walk->threads, i))
			threads_find(&walk->threads, i)->counts.changes = SPOILT;
}
