/* Infers branch outcomes and exceptions, since QEMU's plugin interface hides all registers. */
#include "vboard/model/cpu.h"

/* The vector table has four groups of four entries. */
#define VECTOR_TABLE_SIZE 0x800ULL
#define VECTOR_ENTRY_SIZE 0x80ULL
#define VECTORS_FROM_USER_SPACE 0x400ULL
enum {
	VECTOR_SYNCHRONOUS,
	VECTOR_IRQ,
	VECTOR_FIQ,
	VECTOR_SYSTEM_ERROR,
	VECTOR_KINDS
};

#define PAGE_BITS 12

/* At EL2, the kernel's writes to CONTEXTIDR_EL1 go to CONTEXTIDR_EL2. */
static struct context context_of(const struct cpu *cpu, bool in_kernel)
{
	unsigned level = cpu->kernel->level;

	return (struct context){ in_kernel ? level : 0, level == 2 ? 0 : cpu->context_id,
				 level == 2 ? cpu->context_id : 0 };
}

static bool contains(const struct block *block, uint64_t address)
{
	return address >= block->start && address < block->end;
}

static bool leads_to(const struct block *block, uint64_t next)
{
	switch (block->last.kind) {
	case A64_INDIRECT:
	case A64_ERET:
		return true;
	case A64_DIRECT:
		return next == block->last.target;
	case A64_CONDITIONAL:
		return next == block->last.target || next == block->end;
	default:
		return next == block->end;
	}
}

/* Reports the current block as far as `end`. */
static void execute(struct cpu *cpu, uint64_t end)
{
	uint64_t start = cpu->current->start;

	etm_executed(cpu->etm, start, end, context_of(cpu, is_kernels(start)));
}

/* The current block is over, without a fault, and the next instruction is at `next`. */
static void finish(struct cpu *cpu, uint64_t next)
{
	const struct block *block = cpu->current;
	const struct instruction *last = &block->last;

	if (likely(leads_to(block, next))) {
		execute(cpu, block->end);
		if (last->kind >= A64_ISB)
			etm_branched(cpu->etm, last,
				     last->kind != A64_CONDITIONAL || next == last->target);
	} else if (contains(block, next)) {
		execute(cpu, next); /* QEMU starts afresh after code is patched, or for an atomic */
	} else if (last->kind == A64_HVC) {
		etm_power_down(cpu->etm); /* PSCI turned the CPU off, and this is its reset */
	} else {
		etm_discontinuity(cpu->etm);
	}
}

static void begin(struct cpu *cpu, const struct block *block)
{
	cpu->current = block;
	cpu->context_id = cpu->next_context_id;
}

static void step(struct cpu *cpu, const struct block *block)
{
	finish(cpu, block->start);
	begin(cpu, block);
}

static void release_held_blocks(struct cpu *cpu)
{
	begin(cpu, cpu->held[0]);
	for (unsigned i = 1; i < cpu->held_count; i++)
		step(cpu, cpu->held[i]);
	cpu->held_count = 0;
}

/* The type of an exception that came after all of `block`, instead of the code at `address`. */
static enum exception_type exception_after(const struct block *block, unsigned vector,
					   uint64_t address)
{
	static const enum exception_type asynchronous[VECTOR_KINDS] = {
		[VECTOR_IRQ] = EXCEPTION_IRQ,
		[VECTOR_FIQ] = EXCEPTION_FIQ,
		[VECTOR_SYSTEM_ERROR] = EXCEPTION_SYSTEM_ERROR,
	};

	if (vector != VECTOR_SYNCHRONOUS)
		return asynchronous[vector];
	if (block->last.kind == A64_SVC)
		return EXCEPTION_CALL;
	if (address % 4)
		return EXCEPTION_ALIGNMENT;
	/* A page that has just been executed is mapped, which leaves a step or a breakpoint. */
	return (address ^ block->start) >> PAGE_BITS ? EXCEPTION_INSTRUCTION_FAULT
						     : EXCEPTION_INSTRUCTION_DEBUG;
}

void cpu_learn_return_address(struct cpu *cpu, uint64_t address)
{
	const struct block *block = cpu->current;
	uint64_t entry = cpu->held[0]->start;
	unsigned vector = entry / VECTOR_ENTRY_SIZE % VECTOR_KINDS;
	struct context context = context_of(cpu, !(entry & VECTORS_FROM_USER_SPACE));
	enum exception_type type;

	if (vector == VECTOR_SYNCHRONOUS && contains(block, address) && address % 4 == 0) {
		type = block->faults[(address - block->start) / 4];
		execute(cpu, address);
	} else {
		type = exception_after(block, vector, address);
		finish(cpu, address);
	}
	etm_exception(cpu->etm, type, address & ~3ULL, context);
	release_held_blocks(cpu);
}

static void hold(struct cpu *cpu, const struct block *block)
{
	cpu->held[cpu->held_count++] = block;
	if (cpu->held_count == MAX_HELD_BLOCKS) { /* an entry path that the model does not know */
		etm_discontinuity(cpu->etm);
		release_held_blocks(cpu);
	}
}

static uint64_t table_of(uint64_t address)
{
	return address & -VECTOR_TABLE_SIZE;
}

static bool is_vector(const struct kernel *kernel, uint64_t address)
{
	return address % VECTOR_ENTRY_SIZE == 0 && is_kernels(address) &&
	       (table_of(address) == __atomic_load_n(&kernel->user_vectors, __ATOMIC_RELAXED) ||
		table_of(address) == __atomic_load_n(&kernel->own_vectors, __ATOMIC_RELAXED));
}

static void learn_vectors(struct kernel *kernel, const struct block *from, uint64_t address)
{
	if (from->last.kind == A64_SVC && !kernel->user_vectors)
		__atomic_store_n(&kernel->user_vectors, table_of(address), __ATOMIC_RELAXED);
	else if (from->last.kind == A64_INDIRECT && table_of(from->start) == kernel->user_vectors &&
		 address % VECTOR_TABLE_SIZE >= VECTORS_FROM_USER_SPACE)
		__atomic_store_n(&kernel->own_vectors, table_of(address), __ATOMIC_RELAXED);
}

void cpu_enter(struct cpu *cpu, const struct block *block)
{
	uint64_t address = block->start;

	if (likely(!cpu->etm || !cpu->etm->enabled)) {
		if (!cpu->kernel->own_vectors && cpu->current)
			learn_vectors(cpu->kernel, cpu->current, address);
		begin(cpu, block);
	} else if (unlikely(cpu->held_count || is_vector(cpu->kernel, address) ||
			    (is_kernels(address) && !is_kernels(cpu->current->start)))) {
		hold(cpu, block);
	} else {
		step(cpu, block);
	}
}
