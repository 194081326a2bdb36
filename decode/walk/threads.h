/* The life of each thread: how its stack begins, by fork or exec, and where its flow is broken. */
#pragma once

#include "decode/walk/visits.h"

/* The stack with which a thread called fork, for the children that start from it. */
struct fork_point {
	uint64_t time, place;
	ARRAY(struct frame) frames; /* without the root */
};

struct life {
	struct task task;
	bool has_run_user_code, has_lost_trace;
	size_t execs;         /* of the thread's, that it is known to have done */
	size_t program;       /* the same for the program that its stack is named after */
	uint64_t gaps_before; /* the count of all threads' at its last exception */
	ARRAY(struct fork_point) fork_points;
};

static inline struct life *life_of(struct task *task)
{
	return (struct life *)task;
}

void life_forget_fork_points(struct life *life);

struct threads {
	struct task_context *context;
	struct visits *visits;
	ARRAY(struct life *) lives; /* by thread; NULL until it is seen */
	uint64_t gaps;              /* that lost trace */
};

/* The task of the thread with that index, or NULL if it has not been seen. */
struct task *threads_find(const struct threads *threads, size_t index);

/* Finds or adds the task of `thread`. */
MUST_CHECK struct error *threads_task(struct threads *threads, const struct thread *thread,
				      uint64_t time, struct task **task);

/* The task is about to run the instruction at `spot`. */
MUST_CHECK struct error *threads_arrive(struct threads *threads, struct task *task,
					const struct spot *spot);

/* Each also queues the item. */
MUST_CHECK struct error *threads_take_exception(struct threads *threads, struct task *task,
						const struct item *item);
MUST_CHECK struct error *threads_take_gap(struct threads *threads, struct task *task,
					  const struct item *item);

/* Delivers all that is left of the task. */
MUST_CHECK struct error *threads_finish(struct threads *threads, struct task *task);

/* Gives all frames nodes in the store's tree, in place of those that they had in `old`. */
MUST_CHECK struct error *threads_replant(struct threads *threads, const struct call_tree *old);

void threads_remove(struct threads *threads, size_t index);
void threads_free(struct threads *threads);
