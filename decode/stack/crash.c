/*
 * The kernel's tracepoint for signals has no fault address, so that is worked out from the
 * registers and the instruction. The numbers are those of Linux on AArch64, whatever the host is.
 */
#include "decode/stack/crash.h"

#include "decode/isa/access.h"
#include "decode/isa/instruction.h"

enum {
	LINUX_SIGILL = 4,
	LINUX_SIGTRAP = 5,
	LINUX_SIGBUS = 7,
	LINUX_SIGFPE = 8,
	LINUX_SIGSEGV = 11,
};

/* A code from 1 up to this one tells of a fault. A process's own signals have none above 0. */
#define CODE_KERNEL 0x80

static const char *const names[] = {
	[3] = "SIGQUIT",
	[LINUX_SIGILL] = "SIGILL",
	[LINUX_SIGTRAP] = "SIGTRAP",
	[6] = "SIGABRT",
	[LINUX_SIGBUS] = "SIGBUS",
	[LINUX_SIGFPE] = "SIGFPE",
	[LINUX_SIGSEGV] = "SIGSEGV",
	[24] = "SIGXCPU",
	[25] = "SIGXFSZ",
	[31] = "SIGSYS",
};

static const struct {
	int number, code;
	const char *cause;
} causes[] = {
	{ LINUX_SIGSEGV, 1, "not mapped" },
	{ LINUX_SIGSEGV, 2, "access not permitted" },
	{ LINUX_SIGBUS, 1, "misaligned" },
	{ LINUX_SIGBUS, 2, "nothing backs the mapping" },
	{ LINUX_SIGILL, 1, "undefined instruction" },
	{ LINUX_SIGTRAP, 1, "breakpoint instruction" },
};

static const char *cause_of(const struct fatal_signal *signal)
{
	for (size_t i = 0; i < COUNT_OF(causes); i++)
		if (causes[i].number == signal->number && causes[i].code == signal->code)
			return causes[i].cause;
	return signal->code <= 0 && signal->tid != UNKNOWN_ID ? "sent by a process" : NULL;
}

static struct error *find_access(struct code *code, struct crash *crash)
{
	const struct mapping *mapping = crash->mapping;
	uint64_t pc = crash->copy->pc;
	AUTO_FREE struct thread_state *state = NULL;

	if (!mapping || pc % A64_SIZE)
		return NULL;
	TRY(mapping_load(code, mapping));
	TRY(stack_copy_load(crash->copy, &state));
	const struct region *region = mapping->region;

	crash->has_address =
		region->bytes && pc - mapping->start + A64_SIZE <= region->size &&
		a64_access_address(instruction_at(region->bytes + (pc - mapping->start)),
				   state->registers, &crash->address);
	return NULL;
}

struct error *crash_describe(const struct recording *recording, struct code *code,
			     const struct fatal_signal *signal, struct crash *crash)
{
	int number = signal->number, tid = signal->tid == UNKNOWN_ID ? signal->pid : signal->tid;
	bool is_access = number == LINUX_SIGSEGV || number == LINUX_SIGBUS;
	uint64_t until;

	*crash = (struct crash){
		.signal = signal,
		.thread = sideband_thread(recording->sideband, tid, signal->time),
		.name = (size_t)number < COUNT_OF(names) && names[number] ? names[number]
									  : "a signal",
		.cause = cause_of(signal),
		.copy = stack_copy_of_signal(&recording->stacks, signal),
	};
	if (!crash->copy || !crash->thread)
		return NULL;
	crash->mapping = space_find(code_space(code, 0, crash->thread, signal->time, &until),
				    crash->copy->pc);
	if (signal->code <= 0 || signal->code >= CODE_KERNEL)
		return NULL;
	crash->address = crash->copy->pc;
	crash->has_address = is_access || number == LINUX_SIGILL || number == LINUX_SIGTRAP ||
			     number == LINUX_SIGFPE;
	return is_access ? find_access(code, crash) : NULL;
}
