/* gdb takes a PLT and unreadable code for leaves, then tries DWARF, and so comes to the companion.
 */
#include "decode/debug/rules.h"

#include <dwarf.h>

#include "decode/debug/companion.h"

static const struct frame_rule leaf = {
	REGISTER_SP, 0, REGISTER_LR, NO_SLOT, NO_SLOT, NO_SLOT, true
};

static struct frame_rule companion_rule(uint64_t address)
{
	return (struct frame_rule){ REGISTER_SP,
				    COMPANION_FRAME_SIZE,
				    REGISTER_LR,
				    COMPANION_PC_SLOT,
				    COMPANION_FP_SLOT,
				    address == INTERRUPTION ? COMPANION_LR_SLOT : NO_SLOT,
				    false };
}

static bool is_in_plt(const struct object *object, uint64_t address)
{
	const struct elf_section *plt = elf_file_section(&object->elf, ".plt");

	return plt && address - object->bias - plt->address < plt->header.sh_size;
}

/* `*holder` changes if another register holds the value. */
static int64_t slot_of(Dwarf_Frame *frame, int number, int *holder)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	if (dwarf_frame_register(frame, number, room, &ops, &count) != 0 || !count)
		return NO_SLOT;
	if (count == 1 && ops->atom == DW_OP_regx)
		*holder = (int)ops->number;
	if (ops->atom != DW_OP_call_frame_cfa)
		return NO_SLOT;
	return count == 1                                       ? 0
	       : count == 2 && ops[1].atom == DW_OP_plus_uconst ? (int64_t)ops[1].number
								: NO_SLOT;
}

static void read_rule(Dwarf_Frame *frame, struct frame_rule *rule)
{
	Dwarf_Op *ops;
	size_t count;
	int other;

	*rule = leaf;
	if (dwarf_frame_cfa(frame, &ops, &count) == 0 && count == 1 && ops->atom == DW_OP_bregx) {
		rule->base = ops->number == REGISTER_FP ? REGISTER_FP : REGISTER_SP;
		rule->size = (int64_t)ops->number2;
	}
	rule->link = dwarf_frame_info(frame, NULL, NULL, NULL);
	rule->pc_slot = slot_of(frame, rule->link, &rule->link);
	rule->fp_slot = slot_of(frame, REGISTER_FP, &other);
	if (rule->link < 0 || rule->link > REGISTER_LR)
		rule->link = REGISTER_LR;
}

struct error *frame_rule_at(const struct program *program, struct unwinder *unwinder,
			    uint64_t address, struct frame_rule *rule)
{
	const struct object *object = program_object_at(program, address);
	AUTO_FREE Dwarf_Frame *frame = NULL;
	struct reader code;
	Dwarf_CFI *cfi;

	TRY(program_read(program, address, &code));
	*rule = !reader_left(&code) || (object && is_in_plt(object, address))
			? leaf
			: companion_rule(address);
	if (!object || rule->is_true)
		return NULL;
	TRY(unwinder_rules(unwinder, program->code, object->image, &cfi));
	if (!cfi || dwarf_cfi_addrframe(cfi, address - object->bias, &frame) != 0) {
		cfi = image_debug_frames(program->code, object->image);
		if (!cfi || dwarf_cfi_addrframe(cfi, address - object->bias, &frame) != 0)
			return NULL;
	}
	read_rule(frame, rule);
	return NULL;
}
