/* Works out what a CPU executed from what QEMU shows a plugin: the blocks that it enters. */
#pragma once

#include "vboard/model/etm.h"

#define MAX_HELD_BLOCKS 128

/* QEMU's unit of translation: instructions in a row, of which only the last can branch. */
struct block {
	uint64_t start, end;
	struct instruction last;
	uint8_t faults[]; /* the exception that each instruction can raise */
};

/* What all CPUs share. The first system call shows where the vector tables are. */
struct kernel {
	unsigned level;
	uint64_t user_vectors; /* VBAR in user space: under KPTI, the trampoline */
	uint64_t own_vectors;  /* the table that such a trampoline goes on to, or 0 */
};

struct cpu {
	struct etm *etm; /* NULL if it has none */
	struct kernel *kernel;
	const struct block *current; /* entered, but how it ends is not known yet */
	uint32_t context_id;         /* when it was entered */
	uint32_t next_context_id;
	/* An exception handler's first blocks wait until it reveals the return address. */
	const struct block *held[MAX_HELD_BLOCKS];
	unsigned held_count;
} __attribute__((aligned(64))); /* a cache line of its own for each host thread */

/* Linux runs in the upper half of the address space. */
static inline bool is_kernels(uint64_t address)
{
	return address >> 63;
}

void cpu_enter(struct cpu *cpu, const struct block *block);

/* The handler whose blocks are held has shown where its exception returns to. */
void cpu_learn_return_address(struct cpu *cpu, uint64_t address);
