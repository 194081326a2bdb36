/* libdw finds the rules for an address. This applies them to the registers of a stack copy. */
#include "decode/stack/unwinder.h"

#include <dwarf.h>

#include "decode/stack/idioms.h"

#define FIRST_CALLEE_SAVED 19
#define ALL_REGISTERS ((1ULL << REGISTER_COUNT) - 1)

/* Pointer authentication puts its code into the bits of a return address above these. */
#define USER_ADDRESS_MASK ((1ULL << 48) - 1)

/* In Linux's signal frame, X0 to X30, SP and PC lie this far above the handler's SP. */
#define SIGNAL_FRAME_REGISTERS 312
#define NR_RT_SIGRETURN 139
#define TRAMPOLINE_LENGTH 2

/* Each frame of a copy takes at least 16 of its 64 KiB, so only damaged rules lead further. */
#define MAX_CALLERS 4096

struct unwinding {
	struct unwinder *unwinder;
	struct functions *functions;
	const struct thread_state *state;
	struct registers now;
	bool is_interrupted; /* PC is the instruction that it is at, and no return address */
};

enum step {
	STEP_MADE,
	STEP_FAILED,
	STEP_NO_CALLER,
};

struct error *unwinder_rules(struct unwinder *unwinder, struct code *code,
			     const struct image *image, Dwarf_CFI **cfi)
{
	TRY_ALLOC(array_extend(&unwinder->rules, (size_t)image->index + 1));
	struct frame_rules *rules = &unwinder->rules.items[image->index];

	if (!rules->is_open) {
		struct image_file file = image_file(code, image);

		rules->is_open = true;
		if (file.size)
			TRY(elf_file_open_memory(file.bytes, file.size, image->name, &rules->elf));
		if (rules->elf.machine == EM_AARCH64)
			rules->cfi = dwarf_getcfi_elf(rules->elf.elf);
	}
	*cfi = rules->cfi;
	return NULL;
}

static bool read_register(const struct registers *registers, uint64_t number, uint64_t *value)
{
	if (number > REGISTER_SP || !(registers->known >> number & 1))
		return false;
	*value = registers->values[number];
	return true;
}

static bool read_word(const struct unwinding *unwinding, uint64_t address, uint64_t *value)
{
	struct reader memory = thread_state_memory(unwinding->state, address);

	*value = read_u64(&memory);
	return !memory.overrun;
}

/* Of libdw's expressions, this knows those that stand for a plain rule. */
static bool find_frame_address(const struct unwinding *unwinding, Dwarf_Frame *frame,
			       uint64_t *address)
{
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_cfa(frame, &ops, &count) != 0 || count != 1 || ops->atom != DW_OP_bregx ||
	    !read_register(&unwinding->now, ops->number, address))
		return false;
	*address += ops->number2;
	return true;
}

static enum step restore(const struct unwinding *unwinding, Dwarf_Frame *frame, uint64_t address,
			 int number, uint64_t *value)
{
	Dwarf_Op room[3], *ops;
	size_t count;
	bool found = false;

	if (dwarf_frame_register(frame, number, room, &ops, &count) != 0)
		return STEP_FAILED;
	if (!count && ops) /* undefined */
		return STEP_NO_CALLER;
	if (!count || (count == 1 && ops->atom == DW_OP_regx))
		found = read_register(&unwinding->now, count ? ops->number : (uint64_t)number,
				      value);
	else if (ops->atom == DW_OP_call_frame_cfa && count == 1)
		found = read_word(unwinding, address, value);
	else if (ops->atom == DW_OP_call_frame_cfa && count == 2 &&
		 ops[1].atom == DW_OP_plus_uconst)
		found = read_word(unwinding, address + ops[1].number, value);
	return found ? STEP_MADE : STEP_FAILED;
}

static enum step apply_rules(struct unwinding *unwinding, Dwarf_Frame *frame)
{
	struct registers caller = { .known = 1ULL << REGISTER_SP };
	uint64_t *sp = &caller.values[REGISTER_SP], *pc = &caller.values[REGISTER_PC];
	int link = dwarf_frame_info(frame, NULL, NULL, NULL);

	if (link < 0 || !find_frame_address(unwinding, frame, sp))
		return STEP_FAILED;
	enum step step = restore(unwinding, frame, *sp, link, pc);

	if (step != STEP_MADE)
		return step;
	for (int number = FIRST_CALLEE_SAVED; number < REGISTER_LR; number++)
		if (restore(unwinding, frame, *sp, number, &caller.values[number]) == STEP_MADE)
			caller.known |= 1ULL << number;
	*pc &= USER_ADDRESS_MASK;
	unwinding->now = caller;
	return STEP_MADE;
}

static struct error *leave_function(struct unwinding *unwinding, uint64_t place, enum step *step)
{
	const struct functions *functions = unwinding->functions;
	/* A call may be the last instruction of its function. */
	uint64_t address = place_address(functions, place) - !unwinding->is_interrupted;
	AUTO_FREE Dwarf_Frame *frame = NULL;
	Dwarf_CFI *cfi;

	TRY(unwinder_rules(unwinding->unwinder, functions->code,
			   place_region(functions, place)->image, &cfi));
	*step = cfi && dwarf_cfi_addrframe(cfi, address, &frame) == 0
			? apply_rules(unwinding, frame)
			: STEP_FAILED;
	unwinding->is_interrupted = false;
	return NULL;
}

static enum step leave_signal_frame(struct unwinding *unwinding)
{
	struct reader saved = thread_state_memory(
		unwinding->state, unwinding->now.values[REGISTER_SP] + SIGNAL_FRAME_REGISTERS);

	for (int i = 0; i < REGISTER_COUNT; i++)
		unwinding->now.values[i] = read_u64(&saved);
	unwinding->now.known = ALL_REGISTERS;
	unwinding->is_interrupted = true;
	return saved.overrun ? STEP_FAILED : STEP_MADE;
}

static bool is_trampoline(const struct functions *functions, uint64_t place)
{
	return place != NOWHERE && syscall_before(functions, place + TRAMPOLINE_LENGTH * A64_SIZE,
						  TRAMPOLINE_LENGTH) == NR_RT_SIGRETURN;
}

/* Whether the thread has just called an address that has no code, such as 0. */
static bool has_called_nothing(const struct unwinding *unwinding, const struct thread *thread,
			       uint64_t time)
{
	const uint64_t *registers = unwinding->state->registers;
	uint64_t until;

	return registers[REGISTER_PC] != registers[REGISTER_LR] &&
	       !space_find(code_space(unwinding->functions->code, 0, thread, time, &until),
			   registers[REGISTER_PC]);
}

struct error *unwinder_find_callers(struct unwinder *unwinder, struct functions *functions,
				    const struct thread *thread, const struct stack_copy *copy,
				    struct callers *callers)
{
	AUTO_FREE struct thread_state *state = NULL;
	enum step step = STEP_MADE;

	TRY(stack_copy_load(copy, &state));
	struct unwinding unwinding = { unwinder, functions, state, .now.known = ALL_REGISTERS,
				       .is_interrupted = true };
	uint64_t *pc = &unwinding.now.values[REGISTER_PC];

	memcpy(unwinding.now.values, state->registers, sizeof state->registers);
	if (has_called_nothing(&unwinding, thread, copy->time)) {
		*pc = state->registers[REGISTER_LR];
		unwinding.is_interrupted = false;
	}
	for (size_t depth = !unwinding.is_interrupted; step == STEP_MADE && depth < MAX_CALLERS;
	     depth++) {
		uint64_t place;

		TRY(functions_place_of(functions, 0, thread, copy->time, *pc, &place));
		if (is_trampoline(functions, place)) {
			step = leave_signal_frame(&unwinding);
			continue;
		}
		if (place == NOWHERE ||
		    !(unwinding.is_interrupted || follows_call(functions, place)))
			break;
		if (depth)
			TRY_ALLOC(array_push(&callers->places,
					     place | (unwinding.is_interrupted ? INTERRUPTED : 0)));
		TRY(leave_function(&unwinding, place, &step));
	}
	callers->are_all = step == STEP_NO_CALLER;
	return NULL;
}

void unwinder_free(struct unwinder *unwinder)
{
	array_for_each (rules, &unwinder->rules) {
		if (rules->cfi)
			dwarf_cfi_end(rules->cfi);
		elf_file_close(&rules->elf);
	}
	array_free(&unwinder->rules);
}
