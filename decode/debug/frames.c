/* Fixes the addresses of some frames, and derives the others' from the rules between them. */
#include "decode/debug/frames.h"

#include "decode/debug/companion.h"

#define MADE_UP_STACK 0x0007500000000000ULL

/* Below a frame whose size no rule tells, so that none of its variables lies in a made-up slot. */
#define SPARE_ROOM (16 * MIB)

#define SLOT_SIZE sizeof(uint64_t)

static void reverse(struct frames *frames)
{
	for (struct laid_frame *low = frames->list.items, *high = array_last(&frames->list);
	     low < high; low++, high--) {
		struct laid_frame other = *low;

		*low = *high;
		*high = other;
	}
}

static uint64_t return_address_of(const struct program *program, const struct open_call *call)
{
	uint64_t place = call ? call->return_place & ~INTERRUPTED : NOWHERE;
	uint64_t address = place == NOWHERE ? UNKNOWN_ADDRESS : program_address_of(program, place);

	return address == UNKNOWN_ADDRESS ? UNKNOWN_CALLER : address;
}

/* gdb looks at the call before a return address, but at an interrupted instruction itself. */
static struct error *list_frames(struct frames *frames, const struct program *program,
				 struct unwinder *unwinder, const struct stopped_thread *stopped)
{
	const struct open_call *call = stopped->step->call;
	struct laid_frame frame = { .pc = stopped->pc };

	for (bool is_exact = true;; call = call->outer) {
		uint64_t next = return_address_of(program, call);
		bool is_handler =
			next != UNKNOWN_CALLER && call && call->return_place & INTERRUPTED;

		frame.function = call ? call->function : NULL;
		frame.return_address = is_handler ? INTERRUPTION : next;
		TRY(frame_rule_at(program, unwinder, frame.pc - !is_exact, &frame.rule));
		TRY_ALLOC(array_push(&frames->list, frame));
		if (!call || next == UNKNOWN_CALLER)
			break;
		if (is_handler) {
			frame = (struct laid_frame){ .pc = INTERRUPTION, .return_address = next };
			TRY(frame_rule_at(program, unwinder, frame.pc, &frame.rule));
			TRY_ALLOC(array_push(&frames->list, frame));
		}
		frame = (struct laid_frame){ .pc = next };
		is_exact = is_handler;
	}
	reverse(frames);
	return NULL;
}

static size_t find_function(const struct frames *frames, const struct function *function)
{
	array_for_each (frame, &frames->list)
		if (frame->function == function)
			return frame - frames->list.items;
	return 0;
}

/* Callers may have come to light since, so the two lists need not start with the same frame. */
static void keep_addresses(struct frames *frames, const struct frames *old)
{
	size_t at = find_function(frames, old->list.items->function);
	size_t old_at = at ? 0 : find_function(old, frames->list.items->function);

	do
		frames->list.items[at++].address = old->list.items[old_at++].address;
	while (at < frames->list.count && old_at < old->list.count &&
	       frames->list.items[at].return_address == old->list.items[old_at].return_address);
}

/* By the copy, from the innermost frame outwards for as long as the rules are the code's own. */
static void take_true_addresses(struct frames *frames)
{
	const struct thread_state *state = frames->state;
	uint64_t sp = state->registers[REGISTER_SP], fp = state->registers[REGISTER_FP];

	frames->true_end = UINT64_MAX;
	for (size_t i = frames->list.count; i-- > 0;) {
		struct laid_frame *frame = &frames->list.items[i];

		frame->address = (frame->rule.base == REGISTER_SP ? sp : fp) + frame->rule.size;
		if (!frame->rule.is_true) {
			frames->true_end = sp;
			return;
		}
		sp = frame->address;
		if (frame->rule.fp_slot == NO_SLOT)
			continue;
		struct reader slot = thread_state_memory(state, sp + frame->rule.fp_slot);

		fp = read_u64(&slot);
		if (slot.overrun)
			return;
	}
}

static uint64_t size_of(const struct laid_frame *frame)
{
	return frame->rule.size + (frame->rule.base == REGISTER_SP ? 0 : SPARE_ROOM);
}

static void derive_addresses(struct frames *frames)
{
	struct laid_frame *list = frames->list.items;
	size_t known = 0;

	while (!list[known].address && known + 1 < frames->list.count)
		known++;
	if (!list[known].address)
		list[known = 0].address = MADE_UP_STACK;
	for (size_t i = known; i > 0; i--)
		list[i - 1].address = list[i].address + size_of(&list[i - 1]);
	for (size_t i = known + 1; i < frames->list.count; i++)
		if (!list[i].address || list[i - 1].rule.base == REGISTER_SP)
			list[i].address = list[i - 1].address - size_of(&list[i - 1]);
}

static void set_register(struct registers *registers, int number, uint64_t value)
{
	registers->values[number] = value;
	registers->known |= 1ULL << number;
}

/* If it has a slot and is known, the caller's value goes there, and the register is the callee's.
 */
static struct error *save_register(struct frames *frames, const struct laid_frame *frame,
				   int64_t slot, int number)
{
	struct registers *registers = &frames->registers;
	bool is_known = registers->known >> number & 1;

	if (slot == NO_SLOT)
		return NULL;
	registers->known &= ~(1ULL << number);
	struct map_entry *entry = is_known ? map_add(&frames->slots, frame->address + slot) : NULL;

	TRY_ALLOC(entry || !is_known);
	if (entry)
		entry->value = registers->values[number];
	return NULL;
}

/* Acts out each call in turn, on the registers that are known. */
static struct error *fill_slots(struct frames *frames)
{
	struct registers *registers = &frames->registers;

	array_for_each (frame, &frames->list) {
		TRY(save_register(frames, frame, frame->rule.lr_slot, REGISTER_LR));
		registers->known &= 1ULL << REGISTER_FP;
		set_register(registers, frame->rule.link, frame->return_address);
		TRY(save_register(frames, frame, frame->rule.pc_slot, frame->rule.link));
		TRY(save_register(frames, frame, frame->rule.fp_slot, REGISTER_FP));
		if (frame->rule.base == REGISTER_FP)
			set_register(registers, REGISTER_FP, frame->address - frame->rule.size);
	}
	const struct laid_frame *innermost = array_last(&frames->list);

	set_register(registers, REGISTER_SP, innermost->address - size_of(innermost));
	set_register(registers, REGISTER_PC, innermost->pc);
	return NULL;
}

struct error *frames_lay_out(struct frames *frames, const struct program *program,
			     struct unwinder *unwinder, const struct stopped_thread *stopped)
{
	CLEANUP(frames_free) struct frames old = *frames;

	*frames = (struct frames){ 0 };
	TRY(list_frames(frames, program, unwinder, stopped));
	if (stopped->copy) {
		TRY(stack_copy_load(stopped->copy, &frames->state));
		take_true_addresses(frames);
	} else if (old.list.count) {
		keep_addresses(frames, &old);
	}
	derive_addresses(frames);
	TRY(fill_slots(frames));
	for (int i = 0; frames->state && i < REGISTER_COUNT; i++)
		set_register(&frames->registers, i, frames->state->registers[i]);
	return NULL;
}

size_t frames_read(const struct frames *frames, uint64_t address, uint8_t *bytes, size_t size)
{
	for (size_t done = 0; done < size; done++, address++) {
		const struct map_entry *slot =
			map_find(&frames->slots, address - address % SLOT_SIZE);
		struct reader copy = frames->state && address < frames->true_end
					     ? thread_state_memory(frames->state, address)
					     : (struct reader){ 0 };

		if (!reader_left(&copy) && !slot)
			return done;
		bytes[done] = reader_left(&copy) ? *copy.next
						 : slot->value >> address % SLOT_SIZE * CHAR_BIT;
	}
	return size;
}

void frames_free(struct frames *frames)
{
	array_free(&frames->list);
	map_free(&frames->slots);
	free(TAKE(frames->state));
}
