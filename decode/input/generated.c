/* Orders the copies and the names, and looks names up. */
#include "decode/input/generated.h"

#include "common/partition.h"

static int compare_copies(const void *one, const void *other)
{
	const struct generated_copy *a = one, *b = other;

	return COMPARE(a->time, b->time) ?: COMPARE(a->code.offset, b->code.offset);
}

static int compare_names(const void *one, const void *other)
{
	const struct generated_name *a = one, *b = other;

	return COMPARE(a->pid, b->pid) ?: COMPARE(a->address, b->address) ?: COMPARE(a->time, b->time) ?: COMPARE(a->size, b->size) ?: strcmp(a->text, b->text);
}

void generated_sort(struct generated *generated)
{
	array_sort(&generated->copies, compare_copies);
	array_sort(&generated->names, compare_names);
}

static size_t first_from(const struct generated *generated, int pid, uint64_t address)
{
	const struct generated_name *names = generated->names.items;

	return PARTITION_POINT(i, generated->names.count,
			       names[i].pid < pid ||
				       (names[i].pid == pid && names[i].address < address));
}

const struct generated_name *generated_names_in(const struct generated *generated,
						const struct generated_copy *copy, size_t *count)
{
	size_t first = first_from(generated, copy->pid, copy->code.address);

	*count = first_from(generated, copy->pid, copy->code.address + copy->code.size) - first;
	return *count ? &generated->names.items[first] : NULL;
}
