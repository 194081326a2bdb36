/* Reads which addresses an A64 resolver can return from the instructions that form them. */
#include "decode/isa/ifunc.h"

#include "decode/isa/adr.h"
#include "decode/isa/instruction.h"

#define A64_ADD_IMMEDIATE 0x91000000U
#define A64_ADD_IMMEDIATE_MASK 0xffc00000U
#define A64_REGISTERS 32

/* Real ones have under a hundred instructions. */
#define LONGEST_RESOLVER (4 * KIB)

struct error *ifunc_resolvers(const struct elf_functions *symbols, struct elf_functions *resolvers)
{
	array_for_each (symbol, symbols)
		if (symbol->type == STT_GNU_IFUNC)
			TRY_ALLOC(array_push(resolvers, *symbol));
	return elf_functions_settle(resolvers);
}

static struct reader code_of(const struct elf_file *file, const struct elf_function *function)
{
	size_t size;
	const char *bytes = elf_rawfile(file->elf, &size);
	uint64_t offset;

	if (!bytes || !elf_file_offset_of(file, function->start, &offset) || offset >= size)
		return reader_of(NULL, 0, file->name, 0);
	size = MIN(MIN(size - offset, function->end - function->start), LONGEST_RESOLVER);
	return reader_of(bytes + offset, size, file->name, function->start);
}

static struct error *read_resolver(const struct elf_file *file, const struct elf_function *resolver,
				   struct elf_functions *formed)
{
	uint64_t pages[A64_REGISTERS] = { 0 };

	for (struct reader code = code_of(file, resolver); reader_left(&code) >= A64_SIZE;) {
		uint64_t here = code.offset, address = 0;
		uint32_t word = read_u32(&code);
		uint64_t page = pages[(word >> 5) % A64_REGISTERS];

		if ((word & A64_ADR_MASK) == A64_ADRP)
			pages[word % A64_REGISTERS] = a64_adrp_page(word, here);
		else if ((word & A64_ADR_MASK) == A64_ADR)
			address = here + a64_adr_immediate(word);
		else if ((word & A64_ADD_IMMEDIATE_MASK) == A64_ADD_IMMEDIATE && page)
			address = page + (word >> 10 & 0xfff);
		if (address)
			TRY_ALLOC(array_push(formed,
					     (struct elf_function){ address, 0, resolver->name,
								    STB_GLOBAL, STT_FUNC, true }));
	}
	return NULL;
}

static int by_start(const void *first, const void *second)
{
	const struct elf_function *a = first, *b = second;

	return COMPARE(a->start, b->start);
}

struct error *ifunc_candidates(const struct elf_file *file, const struct elf_functions *resolvers,
			       struct elf_functions *candidates)
{
	AUTO_FUNCTIONS struct elf_functions formed = { 0 };

	if (file->machine != EM_AARCH64 || file->type == ET_REL)
		return NULL;
	array_for_each (resolver, resolvers)
		TRY(read_resolver(file, resolver, &formed));
	array_sort(&formed, by_start);
	for (size_t first = 0, next = 0; first < formed.count; first = next) {
		const struct elf_function *all = formed.items;
		bool is_shared = false;

		for (; next < formed.count && all[next].start == all[first].start; next++)
			is_shared |= all[next].name != all[first].name;
		if (!is_shared)
			TRY_ALLOC(array_push(candidates, all[first]));
	}
	return NULL;
}
