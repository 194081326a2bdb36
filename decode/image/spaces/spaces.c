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

static struct view view_of(const struct space *spaces, size_t count, struct time_span when)
{
	size_t first = PARTITION_POINT(i, count - 1, spaces[i + 1].since <= when.start);
	size_t more =
		PARTITION_POINT(i, count - 1 - first, spaces[first + i + 1].since <= when.end);

	return (struct view){ &spaces[first], &spaces[first + more] };
}

struct view code_view(struct code *code, uint32_t source, const struct thread *thread,
		      struct time_span when)
{
	const struct spaces *spaces = &code->spaces;

	if (source < spaces->sources.count)
		return view_of(&spaces->sources.items[source], 1, when);
	if (!thread || !thread_is_recorded(thread))
		return view_of(&spaces->unknown, 1, when);

	const struct process *process = &spaces->processes.items[thread_process(thread)->index];

	if (process->spaces.count)
		return view_of(process->spaces.items, process->spaces.count, when);
	return view_of(thread->leader ? &spaces->bare : &spaces->unknown, 1, when);
}

const struct space *code_space(struct code *code, uint32_t source, const struct thread *thread,
			       uint64_t time, uint64_t *until)
{
	const struct space *space =
		code_view(code, source, thread, (struct time_span){ time, time }).first;

	*until = space->until;
	return space;
}

const struct mapping *space_find(const struct space *space, uint64_t address)
{
	return tree_find(space->forest, space->tree, address);
}
