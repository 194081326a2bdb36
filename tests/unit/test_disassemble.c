/* Disassembly. The encodings come from GNU as. */
#include "decode/isa/disassemble.h"
#include "tests/unit/unit.h"

static int open_disassembler(void **state)
{
	assert_ok(disassembler_open((struct disassembler **)state));
	return 0;
}

static int close_disassembler(void **state)
{
	disassembler_close(*state);
	return 0;
}

static void check(void **state, enum instruction_set set, uint64_t address, const char *bytes,
		  uint32_t size, const char *text)
{
	struct instruction instruction;

	assert_ok(disassemble(*state, set, (const uint8_t *)bytes, 4, address, &instruction));
	assert_int_equal(instruction.size, size);
	assert_string_equal(instruction.text, text);
}

static void each_instruction_set_is_read(void **state)
{
	check(state, INSTRUCTIONS_A64, 0, "\xc0\x03\x5f\xd6", 4, "ret");
	check(state, INSTRUCTIONS_A64, 0, "\x5f\x24\x03\xd5", 4, "bti c");
	check(state, INSTRUCTIONS_A64, 0, "\xff\xff\xff\xff", 4, ".inst 0xffffffff");
	check(state, INSTRUCTIONS_A32, 0, "\x1e\xff\x2f\xe1", 4, "bx lr");
	check(state, INSTRUCTIONS_T32, 0, "\x70\x47\xff\xff", 2, "bx lr");
	check(state, INSTRUCTIONS_T32, 0, "\xaf\xf3\x00\x80", 4, "nop.w");
}

static void an_it_block_gives_its_condition_only_to_what_follows_it(void **state)
{
	check(state, INSTRUCTIONS_T32, 0x10, "\x08\xbf\0\0", 2, "it eq");
	check(state, INSTRUCTIONS_T32, 0x12, "\x70\x47\0\0", 2, "bxeq lr");
	check(state, INSTRUCTIONS_T32, 0x10, "\x08\xbf\0\0", 2, "it eq");
	check(state, INSTRUCTIONS_T32, 0x80, "\x70\x47\0\0", 2, "bx lr");
}

TEST(an_instruction_that_is_cut_short_has_no_size)
{
	assert_int_equal(instruction_size(INSTRUCTIONS_T32, (const uint8_t *)"\xaf\xf3", 2), 0);
	assert_int_equal(instruction_size(INSTRUCTIONS_A64, (const uint8_t *)"\0\0\0", 3), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_instruction_set_is_read),
		cmocka_unit_test(an_it_block_gives_its_condition_only_to_what_follows_it),
		cmocka_unit_test(an_instruction_that_is_cut_short_has_no_size),
	};

	return cmocka_run_group_tests(tests, open_disassembler, close_disassembler);
}
