/* The encodings, from the Arm Architecture Reference Manual (DDI 0487, C6.2). */
#include "decode/isa/newer.h"

#include <inttypes.h>
#include <stdio.h>

#include "decode/isa/instruction.h"

#define STACK_POINTER 31

enum operands {
	NONE,
	REGISTER_0, /* by its lowest bit */
	REGISTER_5,
	REGISTER_AND_MODIFIER,
	LABEL_BEFORE,
};

static const struct row {
	uint32_t value;
	enum operands operands;
	const char *name;
} rows[] = {
	{ 0xd503211f, NONE, "pacia1716" },
	{ 0xd503219f, NONE, "autia1716" },
	{ 0xd503233f, NONE, "paciasp" },
	{ 0xd503237f, NONE, "pacibsp" },
	{ 0xd50323bf, NONE, "autiasp" },
	{ 0xd50323ff, NONE, "autibsp" },
	{ 0xd50320ff, NONE, "xpaclri" },
	{ 0xd503241f, NONE, "bti" },
	{ 0xd503245f, NONE, "bti c" },
	{ 0xd503249f, NONE, "bti j" },
	{ 0xd50324df, NONE, "bti jc" },
	{ 0xd65f0bff, NONE, "retaa" },
	{ 0xd65f0fff, NONE, "retab" },
	{ 0xd69f0bff, NONE, "eretaa" },
	{ 0xd69f0fff, NONE, "eretab" },
	{ 0xd6ff03e0, NONE, "texit" },
	{ 0xd6ff07e0, NONE, "texit nb" },
	{ 0xd503307f, NONE, "tcommit" },
	{ 0xd50330ff, NONE, "sb" },
	{ 0xd5233060, REGISTER_0, "tstart" },
	{ 0xd5031000, REGISTER_0, "wfet" },
	{ 0xd5031020, REGISTER_0, "wfit" },
	{ 0xd65f0be0, REGISTER_0, "retaasppcr" },
	{ 0xd65f0fe0, REGISTER_0, "retabsppcr" },
	{ 0xd61f081f, REGISTER_5, "braaz" },
	{ 0xd61f0c1f, REGISTER_5, "brabz" },
	{ 0xd63f081f, REGISTER_5, "blraaz" },
	{ 0xd63f0c1f, REGISTER_5, "blrabz" },
	{ 0xd71f0800, REGISTER_AND_MODIFIER, "braa" },
	{ 0xd71f0c00, REGISTER_AND_MODIFIER, "brab" },
	{ 0xd73f0800, REGISTER_AND_MODIFIER, "blraa" },
	{ 0xd73f0c00, REGISTER_AND_MODIFIER, "blrab" },
	{ 0x5500001f, LABEL_BEFORE, "retaasppc" },
	{ 0x5520001f, LABEL_BEFORE, "retabsppc" },
};

static const uint32_t operand_bits[] = {
	[REGISTER_0] = 0x1f,
	[REGISTER_5] = 0x3e0,
	[REGISTER_AND_MODIFIER] = 0x3ff,
	[LABEL_BEFORE] = 0x1fffe0,
};

struct name {
	char text[8];
};

static struct name register_name(char width, unsigned number)
{
	struct name name;

	snprintf(name.text, sizeof name.text, number == STACK_POINTER ? "%czr" : "%c%u", width,
		 number);
	return name;
}

static void format_row(const struct row *row, uint32_t word, uint64_t address, char *text,
		       size_t room)
{
	struct name low = register_name('x', BITS(word, 0, 5)),
		    high = register_name('x', BITS(word, 5, 5));

	if (row->operands == NONE)
		snprintf(text, room, "%s", row->name);
	else if (row->operands == LABEL_BEFORE)
		snprintf(text, room, "%s #%#" PRIx64, row->name,
			 address - (uint64_t)BITS(word, 5, 16) * A64_SIZE);
	else if (row->operands == REGISTER_AND_MODIFIER)
		snprintf(text, room, "%s %s, %s", row->name, high.text,
			 BITS(word, 0, 5) == STACK_POINTER ? "sp" : low.text);
	else
		snprintf(text, room, "%s %s", row->name,
			 (row->operands == REGISTER_0 ? low : high).text);
}

static uint64_t target(uint32_t word, unsigned bits, uint64_t address)
{
	return address + (int64_t)sign_extend(BITS(word, 5, bits), bits) * A64_SIZE;
}

/* CB<cc>, with a register or a number, and CBB<cc> and CBH<cc>. */
static bool format_comparison(uint32_t word, uint64_t address, char *text, size_t room)
{
	static const char *const conditions[2][8] = {
		{ "gt", "ge", "hi", "hs", NULL, NULL, "eq", "ne" },
		{ "gt", "lt", "hi", "lo", NULL, NULL, "eq", "ne" },
	};
	static const char *const sizes[] = { "", NULL, "b", "h" };
	bool has_number = BITS(word, 24, 1);
	const char *condition = conditions[has_number][BITS(word, 21, 3)];
	const char *size = sizes[BITS(word, 14, has_number ? 1 : 2)];
	char width = BITS(word, 31, 1) ? 'x' : 'w';
	struct name second = register_name(width, BITS(word, 16, 5));

	if (!condition || !size)
		return false;
	if (has_number)
		snprintf(second.text, sizeof second.text, "#%u", BITS(word, 15, 6));
	snprintf(text, room, "cb%s%s %s, %s, #%#" PRIx64, size, condition,
		 register_name(width, BITS(word, 0, 5)).text, second.text,
		 target(word, 9, address));
	return true;
}

bool a64_format_newer(uint32_t word, uint64_t address, char *text, size_t room)
{
	static const char conditions[][3] = { "eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc",
					      "hi", "ls", "ge", "lt", "gt", "le", "al", "nv" };

	if ((word & 0xff000010) == 0x54000010) {
		snprintf(text, room, "bc.%s #%#" PRIx64, conditions[BITS(word, 0, 4)],
			 target(word, 19, address));
		return true;
	}
	if ((word & 0x7e000000) == 0x74000000)
		return format_comparison(word, address, text, room);
	for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
		if ((word & ~operand_bits[row->operands]) == row->value) {
			format_row(row, word, address, text, room);
			return true;
		}
	}
	return false;
}
