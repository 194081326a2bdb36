/* Compares what neighbouring spaces have at an address. */
#include "decode/image/spaces/view.h"

#include "decode/image/catalog.h"

const struct mapping ambiguous_mapping;

static bool agree(const struct mapping *a, const struct mapping *b)
{
	struct placement one = placement_of(a), other = placement_of(b);

	return placements_agree(&one, &other);
}

const struct mapping *view_mapping(struct view view, uint64_t address)
{
	const struct mapping *found = tree_find(view.last->forest, view.last->tree, address);

	/* Within one program, code is only ever added or replaced. */
	if (view.first->execs == view.last->execs &&
	    (view.first == view.last || !found ||
	     !image_entry(found->region->image)->replaces_code))
		return found;
	if (view.last - view.first >= MAX_SPACES_COMPARED)
		return found && found->region->image->is_kernel ? found : &ambiguous_mapping;
	for (const struct space *space = view.first; space < view.last; space++) {
		const struct mapping *other = tree_find(space->forest, space->tree, address);

		if (!other || other == found)
			continue;
		if (found && !agree(found, other))
			return &ambiguous_mapping;
		/* The flow stays in a mapping without asking again, so take the one that was cut.
		 */
		if (!found || other->end - other->start < found->end - found->start)
			found = other;
	}
	return found;
}

bool space_replaces_code(const struct space *space)
{
	const struct space *before = space - 1;

	if (space->execs == before->execs)
		return true;
	for (const struct mapping *new = tree_first_from(space->forest, space->tree, 0);
	     new && !new->region->image->is_kernel;
	     new = tree_first_from(space->forest, space->tree, new->end))
		for (const struct mapping *old =
			     tree_first_from(space->forest, before->tree, new->start);
		     old && old->start < new->end;
		     old = tree_first_from(space->forest, before->tree, old->end))
			if (!agree(old, new))
				return true;
	return false;
}
