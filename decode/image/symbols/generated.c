/* Runtimes use an address again, so a name is given only if it is sure to be that of the copy. */
#include "decode/image/symbols/generated.h"

#include <inttypes.h>

/* A runtime may count some padding, which it does not flush. */
#define SIZE_SLACK 64

static uint64_t distance(uint64_t a, uint64_t b)
{
	return a > b ? a - b : b - a;
}

/* Of the names of one address: the nearest in time, or else the only one that fits. */
static const struct generated_name *choose(const struct generated_name *names, size_t count,
					   const struct generated_copy *copy)
{
	uint64_t room = copy->code.address + copy->code.size - names->address;
	const struct generated_name *best = NULL;

	for (const struct generated_name *name = names; name < names + count; name++) {
		if (name->size > room + SIZE_SLACK ||
		    (count > 1 && copy->is_function && !name->time &&
		     name->size + SIZE_SLACK < room))
			continue;
		if (best && !name->time && strcmp(best->text, name->text) != 0)
			return NULL;
		if (!best || distance(name->time, copy->time) < distance(best->time, copy->time))
			best = name;
	}
	return best;
}

static struct error *add_function(struct elf_functions *functions, uint64_t start, uint64_t end,
				  const char *name)
{
	TRY_ALLOC(name && array_push(functions, (struct elf_function){ start, end, name, STB_GLOBAL,
								       STT_FUNC, true }));
	return NULL;
}

static struct error *add_functions_of(struct code *code, const struct generated_copy *copy,
				      struct elf_functions *functions)
{
	uint64_t start = copy->code.address, end = start + copy->code.size;
	size_t count, before = functions->count;
	const struct generated_name *names =
		generated_names_in(&code->recording->generated, copy, &count);

	/* Names that begin only further on are those of the code that was there at another time. */
	if (count && copy->is_function && names->address != start)
		count = 0;
	for (size_t first = 0, next = 0; first < count; first = next) {
		while (next < count && names[next].address == names[first].address)
			next++;

		const struct generated_name *name = choose(names + first, next - first, copy);

		if (!name && copy->is_function && !first)
			break;
		if (name &&
		    (functions->count == before || array_last(functions)->end <= name->address))
			TRY(add_function(functions, name->address,
					 name->address + MIN(name->size, end - name->address),
					 name->text));
	}
	if (functions->count > before || !copy->is_function)
		return NULL;
	return add_function(functions, start, end,
			    code_text(code, GENERATED_NAME "+0x%" PRIx64, start));
}

struct error *generated_functions(struct code *code, const struct image_entry *image,
				  struct elf_functions *functions)
{
	array_for_each (copy, &image->copies)
		TRY(add_functions_of(code, *copy, functions));
	return NULL;
}
