/* What the recorder kept of threads beside their trace: registers and stacks, and fatal signals. */
#pragma once

#include "common/array.h"
#include "common/reader.h"

/* After X0 to X28. */
enum {
	REGISTER_FP = 29,
	REGISTER_LR,
	REGISTER_SP,
	REGISTER_PC,
	REGISTER_COUNT,
};

/* A thread's user registers at one moment, and its stack from SP upward. They stay in the file. */
struct stack_copy {
	uint64_t time, pc;
	int tid, fd;
	uint64_t offset;
	uint32_t size; /* of the stack */
};

/* A signal of the kinds that end a program with a core dump. */
struct fatal_signal {
	uint64_t time;
	int pid, tid; /* only the process is known if the signal was learnt from its exit status */
	int number, code; /* as in Linux's siginfo_t */
	bool has_handler;
};

struct stack_copies {
	ARRAY(struct stack_copy) copies;    /* by thread, then time */
	ARRAY(struct fatal_signal) signals; /* by time */
};

/* Each takes the fields of a trailer entry, and adds nothing if they overrun. */
MUST_CHECK struct error *stack_copies_add(struct stack_copies *all, int fd, struct reader *fields);
MUST_CHECK struct error *stack_copies_add_signal(struct stack_copies *all, struct reader *fields);

/* After the last is added. */
void stack_copies_sort(struct stack_copies *all);

void stack_copies_free(struct stack_copies *all);

/* The first copy of the thread from `time` on, or NULL. */
const struct stack_copy *stack_copy_from(const struct stack_copies *all, int tid, uint64_t time);

/* The thread's last, or NULL. */
const struct stack_copy *stack_copy_last(const struct stack_copies *all, int tid);

/* The thread's next, or NULL. */
const struct stack_copy *stack_copy_after(const struct stack_copies *all,
					  const struct stack_copy *copy);

/* The one that was made at the signal, or NULL. */
const struct stack_copy *stack_copy_of_signal(const struct stack_copies *all,
					      const struct fatal_signal *signal);

/* The content of a copy. Free it with free(). */
struct thread_state {
	uint64_t registers[REGISTER_COUNT];
	size_t stack_size;
	uint8_t stack[];
};

MUST_CHECK struct error *stack_copy_load(const struct stack_copy *copy,
					 struct thread_state **state);

/* A reader of the stack from `address` on, which is empty if the copy lacks it. */
struct reader thread_state_memory(const struct thread_state *state, uint64_t address);
