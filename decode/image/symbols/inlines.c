/*
 * The inlined calls at an address. dwarf_getscopes() walks the whole unit for each question, so a
 * unit is walked once here, into a table.
 */
#include <dwarf.h>

#include "decode/image/symbols/demangle.h"
#include "decode/image/symbols/lines.h"

#define MAX_NESTING 256

struct scope_walk {
	struct line_table *table;
	struct unit *unit;
	const void *last; /* entries must come in the file's order, or one could be met for ever */
};

static bool may_hold_code(int tag)
{
	switch (tag) {
	case DW_TAG_subprogram:
	case DW_TAG_inlined_subroutine:
	case DW_TAG_lexical_block:
	case DW_TAG_try_block:
	case DW_TAG_catch_block:
	case DW_TAG_namespace:
	case DW_TAG_module:
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
		return true;
	default:
		return false;
	}
}

/* An inlined call among the children gets this `depth` and `parent`. */
static struct error *walk_children(struct scope_walk *walk, Dwarf_Die *outer, int nesting,
				   uint32_t depth, uint32_t parent)
{
	struct unit *unit = walk->unit;
	Dwarf_Die die;

	if (nesting == MAX_NESTING || depth == MAX_INLINE_DEPTH || dwarf_child(outer, &die))
		return NULL;
	do {
		int tag = dwarf_tag(&die);
		uint32_t index = unit->scopes.count;

		if (die.addr <= walk->last)
			break;
		walk->last = die.addr;
		if (tag == DW_TAG_inlined_subroutine) {
			TRY_ALLOC(array_push(&unit->scopes,
					     (struct inlined_scope){ die, depth, parent, { 0 } }));
			TRY(ranges_add(walk->table, &unit->ranges, &die, index));
			TRY(walk_children(walk, &die, nesting + 1, depth + 1, index));
		} else if (may_hold_code(tag)) {
			TRY(walk_children(walk, &die, nesting + 1,
					  tag == DW_TAG_subprogram ? 0 : depth, parent));
		}
	} while (dwarf_siblingof(&die, &die) == 0);
	return NULL;
}

static const char *string_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static bool number_of(Dwarf_Die *die, unsigned name, Dwarf_Word *number)
{
	Dwarf_Attribute attribute;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), number) == 0;
}

static struct error *name_call(struct line_table *table, struct inlined_scope *scope)
{
	const char *linkage_name = string_of(&scope->die, DW_AT_linkage_name)
					   ?: string_of(&scope->die, DW_AT_MIPS_linkage_name);
	AUTO_FREE char *demangled = NULL;

	if (linkage_name)
		TRY(readable_name(linkage_name, "", &demangled));
	if (demangled)
		TRY_ALLOC(array_push(&table->texts, demangled));
	scope->call.name = TAKE(demangled) ?: string_of(&scope->die, DW_AT_name) ?: "[inlined]";
	return NULL;
}

static struct error *describe_call(struct line_table *table, struct unit *unit,
				   struct inlined_scope *scope)
{
	struct source_line *from = &scope->call.called_from;
	Dwarf_Word file, line;
	Dwarf_Files *files;
	size_t count;

	if (number_of(&scope->die, DW_AT_call_file, &file) &&
	    number_of(&scope->die, DW_AT_call_line, &line) &&
	    dwarf_getsrcfiles(&unit->die, &files, &count) == 0 && file < count) {
		*from = (struct source_line){ dwarf_filesrc(files, file, NULL, NULL), line };
		TRY(complete_path(table, unit, &from->file));
	}
	return name_call(table, scope);
}

struct error *inlined_calls_at(struct line_table *table, struct unit *unit, uint64_t address,
			       struct source_place *place)
{
	if (!unit->has_read_scopes) {
		struct scope_walk walk = { table, unit, unit->die.addr };

		unit->has_read_scopes = true;
		TRY(walk_children(&walk, &unit->die, 0, 0, 0));
		ranges_finish(&unit->ranges);
	}

	const struct owned_range *range = ranges_find(&unit->ranges, address);

	if (!range)
		return NULL;

	struct inlined_scope *scope = &unit->scopes.items[range->owner];

	place->inline_count = scope->depth + 1;
	for (;; scope = &unit->scopes.items[scope->parent]) {
		if (!scope->call.name)
			TRY(describe_call(table, unit, scope));
		place->inlined[scope->depth] = scope->call;
		if (!scope->depth)
			return NULL;
	}
}
