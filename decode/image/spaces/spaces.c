/* Places code under what --image overrides, and answers which space a thread had. */
#include "decode/image/spaces/spaces.h"
#include "common/partition.h"
#include "decode/image/files/given.h"

struct error *spaces_place(struct code *code, range_tree *tree, struct placement placement,
			   struct holders holders)
{
	struct catalog *catalog = &code->catalog;

	for (uint64_t start = placement.start; start < placement.end;) {
		const struct mapping *override =
			tree_first_from(&catalog->forest, code->spaces.overrides, start);
		struct mapping *mapping;

		if (override && override->start >= placement.end)
			override = NULL;
		if (override)
			TRY(given_check_override(code, override, placement.image));
		TRY(catalog_place(
			catalog, tree,
			placement_cut(placement, start, override ? override->start : placement.end),
			&mapping));
		if (mapping) {
			struct holders *all = &mapping_entry(mapping)->holders;

			*all = holders_join(*all, holders);
		}
		start = override ? override->end : placement.end;
	}
	return NULL;
}

void spaces_free(struct spaces *spaces)
{
	array_for_each (process, &spaces->processes)
		array_free(&process->spaces);
	array_free(&spaces->processes);
	array_free(&spaces->sources);
}

static const struct space *space_at(const struct process *process, uint64_t time, uint64_t *until)
{
	const struct space *spaces = process->spaces.items;
	size_t next =
		1 + PARTITION_POINT(i, process->spaces.count - 1, spaces[i + 1].since <= time);

	if (next < process->spaces.count)
		*until = spaces[next].since;
	return &spaces[next - 1];
}

const struct space *code_space(struct code *code, uint32_t source, const struct thread *thread,
			       uint64_t time, uint64_t *until)
{
	const struct spaces *spaces = &code->spaces;

	*until = UNKNOWN_TIME;
	if (source < spaces->sources.count)
		return &spaces->sources.items[source];
	if (!thread || !thread_is_recorded(thread))
		return &spaces->unknown;

	const struct process *process = &spaces->processes.items[thread_process(thread)->index];

	if (process->spaces.count)
		return space_at(process, time, until);
	return thread->leader ? &spaces->bare : &spaces->unknown;
}

const struct mapping *space_find(const struct space *space, uint64_t address)
{
	return tree_find(space->forest, space->tree, address);
}
