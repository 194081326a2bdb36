/* How a thread's stack begins: found running, as a new thread, by fork, or by exec. */
#include "decode/kernel/syscalls.h"
#include "decode/stack/idioms.h"
#include "decode/walk/walk_state.h"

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

static struct error *add_runner(struct walk *walk, const struct thread *thread, uint64_t time)
{
	TRY_ALLOC(array_extend(&walk->runners, thread->index + 1));
	struct runner *runner = walk->runner = malloc(sizeof *runner);

	TRY_ALLOC(runner);
	walk->runners.items[thread->index] = runner;
	*runner = (struct runner){
		.stack = { .store = &walk->store, .next_place = NOWHERE, .is_a64 = true },
		.thread = thread,
		.source = UNKNOWN_ID,
		.cpu = UNKNOWN_ID,
		.time = UNKNOWN_TIME,
		.is_switched_on = !walk->switches.on.text,
		.shown = OUTERMOST_FRAME,
		/* Without times, all there is to go by is that both began together. */
		.events.in_step = !walk->match_rules.timed,
	};
	const struct thread_log *own = event_log_of(&walk->log, thread);

	if (own && own->events.count) {
		runner->events.next = own->events.items;
		runner->events.end = own->events.items + own->events.count;
	}
	return stack_restart(&runner->stack, program_name(thread, thread_execs_by(thread, time)),
			     PASSAGE_UNSEEN);
}

struct error *turn_to_thread(struct walk *walk, const struct thread *thread, uint64_t time)
{
	walk->runner =
		thread->index < walk->runners.count ? walk->runners.items[thread->index] : NULL;
	return likely(walk->runner) ? NULL : add_runner(walk, thread, time);
}

void forget_fork_points(struct runner *runner)
{
	array_for_each (point, &runner->fork_points)
		array_free(&point->frames);
	array_free(&runner->fork_points);
}

void free_runner(struct runner *runner)
{
	if (!runner)
		return;
	forget_fork_points(runner);
	stack_free(&runner->stack);
	free(runner);
}

struct error *note_fork_point(struct walk *walk)
{
	struct runner *runner = walk->runner;
	const struct stack *stack = &runner->stack;
	const struct fork_point fresh = { runner->time, .place = stack->next_place };

	if (runner->fork_points.count) {
		const struct fork_point *last = array_last(&runner->fork_points);
		bool same = last->frames.count == stack_top(stack);

		for (size_t i = 0; same && i < last->frames.count; i++)
			same = last->frames.items[i].node == stack->frames.items[i + 1].node &&
			       last->frames.items[i].return_place ==
				       stack->frames.items[i + 1].return_place;
		if (same && last->place == fresh.place)
			return NULL;
	}
	if (runner->fork_points.count == MAX_FORK_POINTS) {
		struct fork_point *points = runner->fork_points.items;

		array_free(&points->frames);
		memmove(points, points + 1, --runner->fork_points.count * sizeof *points);
	}
	TRY_ALLOC(array_push(&runner->fork_points, fresh));
	struct fork_point *point = array_last(&runner->fork_points);

	for (size_t i = OUTERMOST_FRAME; i < stack->frames.count; i++)
		TRY_ALLOC(array_push(&point->frames, stack->frames.items[i]));
	return NULL;
}

/* The last fork at `place` that the parent began before the child was made. */
static const struct fork_point *fork_point_of(const struct walk *walk, const struct thread *child,
					      uint64_t place)
{
	const struct runner *parent = child->parent && child->parent->index < walk->runners.count
					      ? walk->runners.items[child->parent->index]
					      : NULL;
	const struct fork_point *found = NULL;

	if (parent)
		array_for_each (point, &parent->fork_points)
			if (point->place == place &&
			    (!walk->match_rules.timed || point->time <= child->start ||
			     (!found && point->time - child->start <= walk->match_rules.error)))
				found = point;
	return found;
}

/* The first user code of a thread that was made during the recording. */
static struct error *follow_birth(struct walk *walk, const struct spot *spot)
{
	struct runner *runner = walk->runner;
	struct stack *stack = &runner->stack;
	const struct thread *thread = runner->thread;
	const struct fork_point *point = fork_point_of(walk, thread, spot->place);
	int syscall = syscall_before(&walk->store.functions, spot->place, CLONE_REACH);

	if (thread->pid == thread->tid ? !point
				       : syscall != SYSCALL_CLONE && syscall != SYSCALL_CLONE3)
		return NULL;
	TRY(stack_restart(stack, program_name(thread, 0), PASSAGE_UNSEEN));
	if (thread->pid == thread->tid)
		TRY(stack_adopt(stack, point->frames.items, point->frames.count));
	stack->leaving = LEAVING_ONWARD;
	runner->events.in_step = true;
	return NULL;
}

/* The exec that is nearest in time, as a fitted clock may be a little early. */
static size_t execs_at_start(const struct walk *walk, const struct runner *runner)
{
	const struct thread *thread = runner->thread;

	if (!walk->match_rules.timed || runner->time == UNKNOWN_TIME)
		return runner->has_run_user_code &&
				       runner->execs < thread_execs_by(thread, UNKNOWN_TIME)
			       ? runner->execs + 1
			       : MIN(thread_execs_by(thread, UNKNOWN_TIME), MAX(runner->execs, 1));
	size_t done = thread_execs_by(thread, runner->time);

	if (walk->match_rules.error && done < thread_execs_by(thread, UNKNOWN_TIME) &&
	    (!done || thread_exec_time(thread, done) - runner->time <
			      runner->time - thread_exec_time(thread, done - 1)))
		done++;
	return done;
}

static struct error *follow_exec(struct walk *walk)
{
	struct runner *runner = walk->runner;
	const struct thread *thread = runner->thread;

	runner->execs = execs_at_start(walk, runner);
	if (runner->execs) {
		TRY(deliver_unmatched(&runner->events, &walk->match_rules,
				      thread_exec_time(thread, runner->execs - 1)));
		runner->events.in_step = true;
	}
	TRY(stack_restart(&runner->stack, program_name(thread, runner->execs), PASSAGE_UNWIND));
	runner->stack.leaving = LEAVING_UNSEEN;
	return NULL;
}

static struct error *go_on_in_user_code(struct walk *walk, const struct spot *spot)
{
	struct runner *runner = walk->runner;
	const struct visit *visit = &runner->visit;
	bool did_exec = visit->kind == VISIT_SYSCALL && spot->place != runner->stack.next_place &&
			(visit->syscall == SYSCALL_EXECVE || visit->syscall == SYSCALL_EXECVEAT);

	TRY(catch_up(walk, false));
	runner->stack.doubtful = runner->gaps_before != walk->gaps;
	if (did_exec || follow_starts_program(&runner->stack, spot))
		TRY(follow_exec(walk));
	else if (!runner->has_run_user_code && !runner->has_lost_trace && runner->thread->start)
		TRY(follow_birth(walk, spot));
	runner->has_run_user_code = true;
	return NULL;
}

struct error *arrive(struct walk *walk, const struct spot *spot)
{
	struct runner *runner = walk->runner;

	if (function_is_kernel(spot->function))
		TRY(catch_up(walk, true));
	else if (unlikely(runner->visit.kind != VISIT_NONE ||
			  runner->stack.leaving == LEAVING_UNSEEN ||
			  follow_is_interrupted(&runner->stack) || !runner->has_run_user_code))
		TRY(go_on_in_user_code(walk, spot));
	TRY(follow_arrive(&runner->stack, spot));
	return show_frames(walk);
}
