/* Reads where the trampoline runs from the code that jumps to it, and finds its bytes by shape. */
#include "capture/code/trampoline.h"

#include "capture/code/kallsyms.h"

#define EXIT_PATH_WORDS 256 /* of ret_to_user, which is about 100 long */
#define SMALLEST_PAGE (4 * KIB)
#define TABLE_SIZE 0x800ULL
#define FIRST_USER_VECTOR 0x400

#define REGISTER_BITS 0x1fU
#define MOVE_WIDE_MASK 0xff800000U
#define MOVN 0x92800000U
#define MOVZ 0xd2800000U
#define MOVK 0xf2800000U
#define ADD_IMMEDIATE_MASK 0xff800000U
#define ADD_IMMEDIATE 0x91000000U
#define ADD_REGISTER_MASK 0xffe0fc00U
#define ADD_REGISTER 0x8b000000U
#define BR_MASK 0xfffffc1fU
#define BR 0xd61f0000U
#define MSR_TPIDRRO_EL0_X30 0xd51bd07eU

/* What a register holds: a constant, and what has been added to it since. */
struct value {
	uint64_t constant, added;
	bool has_addend;
};

static bool read_words(const struct kcore *kcore, uint64_t address, uint32_t *words, size_t count)
{
	uint64_t offset;

	return kcore_offset_of(kcore, address, count * sizeof *words, &offset) &&
	       pread(kcore->fd, words, count * sizeof *words, (off_t)offset) ==
		       (ssize_t)(count * sizeof *words);
}

static void follow(uint32_t word, struct value *value)
{
	unsigned shift = 16 * (word >> 21 & 3);
	uint64_t part = (uint64_t)(word >> 5 & 0xffff) << shift;

	if ((word & MOVE_WIDE_MASK) == MOVN)
		*value = (struct value){ .constant = ~part };
	else if ((word & MOVE_WIDE_MASK) == MOVZ)
		*value = (struct value){ .constant = part };
	else if ((word & MOVE_WIDE_MASK) == MOVK)
		value->constant = (value->constant & ~(0xffffULL << shift)) | part;
	else if ((word & ADD_IMMEDIATE_MASK) == ADD_IMMEDIATE)
		*value = (struct value){ value->constant, word >> 10 & 0xfff, true };
	else if ((word & ADD_REGISTER_MASK) == ADD_REGISTER)
		value->has_addend = true;
}

/*
 * The return to user space ends by jumping to the trampoline's exit. Linux 6.12 loads that address
 * as one constant; 4.9 and 6.1 load the trampoline's own, and add to it.
 */
static struct value find_exit_jump(const struct kcore *kcore, uint64_t return_path)
{
	struct value values[REGISTER_BITS + 1] = { 0 };
	uint32_t words[EXIT_PATH_WORDS];

	if (!read_words(kcore, return_path, words, COUNT_OF(words)))
		return (struct value){ 0 };
	for (size_t i = 0; i < COUNT_OF(words); i++) {
		if ((words[i] & BR_MASK) == BR)
			return values[words[i] >> 5 & REGISTER_BITS];
		follow(words[i], &values[words[i] & REGISTER_BITS]);
	}
	return (struct value){ 0 };
}

/* Only the trampoline's tables have no vectors for the kernel's own exceptions. */
static bool is_table(const struct kcore *kcore, uint64_t address)
{
	uint32_t words[2];

	return read_words(kcore, address + FIRST_USER_VECTOR, words, 1) &&
	       words[0] == MSR_TPIDRRO_EL0_X30 && read_words(kcore, address, words + 1, 1) &&
	       !words[1];
}

struct trampoline trampoline_find(const struct kcore *kcore)
{
	static const char *const names[] = { "ret_to_user", "_stext", "_sinittext" };
	uint64_t found[COUNT_OF(names)] = { 0 };

	error_free(kallsyms_find(names, found, COUNT_OF(names)));

	struct value jump = find_exit_jump(kcore, found[0]);
	uint64_t first = found[1], table = found[2] & -TABLE_SIZE, tables_size = 0;

	if (!(jump.constant >> 63) || !first)
		return (struct trampoline){ 0 };
	/* It lies at the end of the text, or in newer kernels of the read-only data. */
	while (table > first && !is_table(kcore, table))
		table -= TABLE_SIZE;
	for (; table > first && is_table(kcore, table); table -= TABLE_SIZE)
		tables_size += TABLE_SIZE;

	uint64_t address = jump.constant - (jump.has_addend ? 0 : tables_size);

	if (!tables_size || address % SMALLEST_PAGE)
		return (struct trampoline){ 0 };
	return (struct trampoline){ .address = address,
				    .size = roundup(tables_size + 1, SMALLEST_PAGE),
				    .exit = address + (jump.added ?: tables_size),
				    .source = table + TABLE_SIZE };
}
