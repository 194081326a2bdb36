/* An index of the copies, whose content is read when it is wanted. common/trailer.h has the layout.
 */
#include "decode/input/stack_copies.h"

#include "common/file.h"
#include "common/partition.h"
#include "common/trailer.h"

#define REGISTERS_SIZE (REGISTER_COUNT * sizeof(uint64_t))

struct error *stack_copies_add(struct stack_copies *all, int fd, struct reader *fields)
{
	struct stack_copy copy = { .time = read_u64(fields), .fd = fd };

	copy.tid = (int)read_u32(fields);
	copy.size = read_u32(fields);
	copy.offset = fields->offset;
	read_bytes(fields, REGISTER_PC * sizeof(uint64_t));
	copy.pc = read_u64(fields);
	read_bytes(fields, copy.size);
	TRY_ALLOC(fields->overrun || array_push(&all->copies, copy));
	return NULL;
}

struct error *stack_copies_add_signal(struct stack_copies *all, struct reader *fields)
{
	struct fatal_signal signal = { .time = read_u64(fields) };

	signal.pid = (int)read_u32(fields);
	signal.tid = (int)read_u32(fields);
	signal.number = (int)read_u32(fields);
	signal.code = (int)read_u32(fields);
	signal.has_handler = read_u32(fields) & TRAILER_SIGNAL_HAS_HANDLER;
	TRY_ALLOC(fields->overrun || array_push(&all->signals, signal));
	return NULL;
}

static int compare_copies(const void *one, const void *other)
{
	const struct stack_copy *a = one, *b = other;

	return COMPARE(a->tid, b->tid) ?: COMPARE(a->time, b->time) ?: COMPARE(a->offset, b->offset);
}

static int compare_signals(const void *one, const void *other)
{
	const struct fatal_signal *a = one, *b = other;

	return COMPARE(a->time, b->time) ?: COMPARE(a->tid, b->tid);
}

void stack_copies_sort(struct stack_copies *all)
{
	array_sort(&all->copies, compare_copies);
	array_sort(&all->signals, compare_signals);
}

void stack_copies_free(struct stack_copies *all)
{
	array_free(&all->copies);
	array_free(&all->signals);
}

static const struct stack_copy *copy_at(const struct stack_copies *all, size_t index, int tid)
{
	return index < all->copies.count && all->copies.items[index].tid == tid
		       ? &all->copies.items[index]
		       : NULL;
}

const struct stack_copy *stack_copy_from(const struct stack_copies *all, int tid, uint64_t time)
{
	const struct stack_copy *copies = all->copies.items;
	size_t index = PARTITION_POINT(i, all->copies.count,
				       copies[i].tid < tid ||
					       (copies[i].tid == tid && copies[i].time < time));

	return copy_at(all, index, tid);
}

const struct stack_copy *stack_copy_last(const struct stack_copies *all, int tid)
{
	return copy_at(all,
		       PARTITION_POINT(i, all->copies.count, all->copies.items[i].tid <= tid) - 1,
		       tid);
}

const struct stack_copy *stack_copy_after(const struct stack_copies *all,
					  const struct stack_copy *copy)
{
	return copy_at(all, copy - all->copies.items + 1, copy->tid);
}

const struct stack_copy *stack_copy_of_signal(const struct stack_copies *all,
					      const struct fatal_signal *signal)
{
	const struct stack_copy *copy = stack_copy_from(all, signal->tid, signal->time);

	return copy && copy->time == signal->time ? copy : NULL;
}

struct error *stack_copy_load(const struct stack_copy *copy, struct thread_state **result)
{
	static const char name[] = "a stack copy in the recording";
	AUTO_FREE struct thread_state *state = malloc(sizeof *state + copy->size);
	uint8_t bytes[REGISTERS_SIZE] = { 0 };
	struct reader registers = reader_of(bytes, sizeof bytes, name, copy->offset);

	TRY_ALLOC(state);
	TRY(file_read_at(copy->fd, name, copy->offset, bytes, sizeof bytes));
	TRY(file_read_at(copy->fd, name, copy->offset + sizeof bytes, state->stack, copy->size));
	for (int i = 0; i < REGISTER_COUNT; i++)
		state->registers[i] = read_u64(&registers);
	state->stack_size = copy->size;
	*result = TAKE(state);
	return NULL;
}

struct reader thread_state_memory(const struct thread_state *state, uint64_t address)
{
	uint64_t offset = MIN(address - state->registers[REGISTER_SP], state->stack_size);

	return reader_of(state->stack + offset, state->stack_size - offset, "a stack copy",
			 address);
}
